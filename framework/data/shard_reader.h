// One rank's shards of a pass, one after another, from where a checkpoint left them.
#pragma once

#include <atomic>

#include "framework/data/chunk_stream.h"

namespace oarlock {

class ShardReader final : public BatchReader {
 public:
  // `readers` are for shards rank, rank + ranks, ... The first `taken[s]` batches of shard s are
  // passed over, but count in the account.
  ShardReader(std::shared_ptr<const DataSpec> spec,
              std::vector<std::unique_ptr<BatchReader>> readers, std::vector<int64_t> taken);

  const std::vector<FeedSlot>& slots() const override;
  // Among several ranks it never ends, but gives batches of no rows.
  std::unique_ptr<Batch> Next() override;
  RowAccount account() const override;
  double progress() const override;
  void Cancel() override;

  // The batches taken from each shard, once each rank has used `batches` from its reader. Every
  // rank must call it; another thread may be reading ahead.
  std::vector<int64_t> Taken(int64_t batches) const;

 private:
  std::shared_ptr<const DataSpec> spec_;
  std::vector<std::unique_ptr<BatchReader>> readers_;
  std::vector<int64_t> taken_;
  std::vector<std::atomic<int64_t>> given_;  // by each reader
  size_t current_ = 0;
  int64_t passed_ = 0;  // over, of the current reader's batches
};

}  // namespace oarlock
