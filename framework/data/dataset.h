// Some files and how to read them: streamed, or held in memory and put in order. The same files,
// options and pass give the same batches, whatever the threads and the form of the files.
#pragma once

#include "framework/base/function_ref.h"
#include "framework/data/record_reader.h"
#include "framework/data/shard_reader.h"

namespace oarlock {

// With page views, the join phase reads pages, and the update phase the same rows singly.
enum class Phase : uint8_t { kJoin, kUpdate };

// Files that are held, shuffled and trained on together.
struct PassFiles {
  Names files;
  Path folder;       // with pass_per_folder
  std::string name;  // that folder, below the one that all passes share
};

class Dataset {
 public:
  Dataset(FeedDesc desc, Names files, DataOptions options = {});
  ~Dataset();

  const DataSpec& spec() const { return *spec_; }
  // Whether the options or the feed class ask for that.
  bool needs_memory() const;
  bool loaded() const { return held_.has_value(); }

  // Fails if a second pass would have to read standard input or a named pipe again.
  void RequireRepeatable() const;

  // Reads all rows into memory, merged by id if the options say so; or waits for Preload.
  void Load();
  // Starts Load in the background. `rejected_before` rows count against the budget already.
  void Preload(int64_t rejected_before = 0);
  // Gives the rows' memory back to the system, once no reader holds them.
  void Release();

  // Each `pass` has a shuffle of its own. It loads the rows if it needs them in memory.
  std::unique_ptr<BatchReader> Read(uint64_t pass = 0, Phase phase = Phase::kJoin);
  // The same, for any descriptor without a graph_config.
  std::unique_ptr<RecordReader> ReadRecords(uint64_t pass = 0, Phase phase = Phase::kJoin);

  // From now on, each row takes these slots' values from another row. None restores them.
  void ShuffleSlots(const Names& slots);

  // Of the rows in memory.
  const std::vector<SharedChunk>& chunks() const { return held_.value().chunks; }
  const RowAccount& account() const { return held_.value().account; }
  int64_t held_ids() const;
  int64_t held_bytes() const;

  // One, unless the options have files_per_pass or pass_per_folder.
  std::vector<PassFiles> Passes() const;
  // Calls `use` on this, or on each of several passes in turn, from number `first`. The next loads
  // while one is used, and each is released afterwards.
  void ForEachPass(FunctionRef<void(Dataset&)> use, size_t first = 0);

  // Cuts each pass into shards: shard s has files s, s + count, ..., or the rows that a global
  // shuffle deals to it. Rank r holds shards r, r + ranks, ..., and every rank must then make the
  // same calls. There are more or fewer shards than ranks only if a pass was begun by other ranks.
  void Spread(int count);
  // This rank's shards, without the first `taken[s]` batches of each. It spreads the rows over as
  // many shards as `taken` has.
  std::unique_ptr<ShardReader> ReadShards(uint64_t pass, Phase phase, std::vector<int64_t> taken);

 private:
  struct Held {
    std::vector<SharedChunk> chunks;
    RowAccount account;
    std::vector<FileSummary> files;
  };

  Held ReadAll(ChunkStream& stream) const;
  void BeginReading();
  std::unique_ptr<Dataset> Part(Names files, const DataOptions& options) const;
  DataOptions ShardOptions(int shard) const;
  void MakeShards();
  void LoadShards();
  int64_t RejectedWhileReading() const;
  std::shared_ptr<const RowOrder> Order(uint64_t pass, Phase phase) const;

  std::shared_ptr<const DataSpec> spec_;
  std::optional<Held> held_;
  std::vector<bool> shuffled_slots_;
  bool was_read_ = false;
  int shard_count_ = 0;  // 0 if this holds the rows itself
  std::vector<std::unique_ptr<Dataset>> shards_;
  bool dealt_ = false;
  std::unique_ptr<ChunkStream> loading_;
  std::future<Held> preloaded_;  // last, so that it is waited for first
};

// Rows with one instance id become one row, in order of first appearance. Groups of the wrong size,
// or that fill a sparse slot twice, move in `account` from used to rejected.
std::vector<SharedChunk> MergeRowsById(const DataSpec& spec, const std::vector<SharedChunk>& chunks,
                                       RowAccount& account);

// The global shuffle. `held` has the rows read from each of this rank's shards, of `count`; the
// result has those dealt to each, with places among all the files of `spec`. Their order does not
// depend on the number of ranks.
using ShardRows = std::vector<std::vector<SharedChunk>>;
ShardRows DealRows(const DataSpec& spec, ShardRows held, int count);

}  // namespace oarlock
