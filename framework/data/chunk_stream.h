// The parsed chunks of some files, in file order, through a bounded queue.
//
// Parsing happens in rounds of a few pieces for each thread. On the CPU a round runs on the step's
// own threads when the queue is empty, so that parsers and kernels never compete for a core. Where
// a device does the computing, the next round runs in the background instead.
#pragma once

#include <deque>
#include <exception>
#include <future>

#include "framework/data/row_parser.h"

namespace oarlock {

// What a data set reads, and how. It never changes.
struct DataSpec {
  FeedDesc desc;
  Names files;
  DataOptions options;
  std::vector<FeedSlot> outputs = desc.Outputs();
};

struct GivenRows {
  std::vector<SharedChunk> chunks;
  int64_t rejected = 0;
};

struct FileSummary {
  int64_t rows = 0;
  int64_t rejected = 0;
  int64_t bytes = 0;   // unpacked
  double seconds = 0;  // to read and parse it, summed over the threads
};

// Tells the options' on_reject, and warns of the first few. `count` includes this row.
void ReportRejected(const DataOptions& options, const RejectedRow& row, int64_t count);

// The same, but fails if the options allow fewer than `count` bad rows.
void Reject(const DataOptions& options, const RejectedRow& row, int64_t count);

class ChunkStream {
 public:
  // `rejected_before` rows count against the budget already.
  ChunkStream(std::shared_ptr<const DataSpec> spec, bool background, int64_t rejected_before = 0);
  ~ChunkStream() { Cancel(); }

  // Null at the end. Fails, with file, line and slot, as soon as a round has found one bad row too
  // many; which fault is reported does not depend on the threads.
  SharedChunk Next();
  // Any thread may call it.
  void Cancel() { source_.Cancel(); }

  // With no rows used.
  const RowAccount& account() const { return account_; }
  const std::vector<FileSummary>& files() const { return files_; }
  double progress() const { return progress_; }

 private:
  struct Round {
    std::deque<ParsedPiece> pieces;
    std::exception_ptr error;  // of the source, after the pieces
    bool last = false;
    double progress = 0;
  };
  struct Worker {
    explicit Worker(const FeedDesc& desc) : rows(desc) {}
    FilePiece piece;
    RowBuilder rows;
    std::unique_ptr<RowParser> parser;
  };
  class ChunkPool;

  void TakeGiven(const GivenRows& given);
  void StartRound();
  Round ParseRound();
  void Parse(Worker& worker, ParsedPiece& result) const;
  void RejectOtherWidths(ParsedPiece& piece);
  void Account(ParsedPiece& piece);
  SharedChunk Sample(SharedChunk chunk);

  std::shared_ptr<const DataSpec> spec_;
  bool background_;
  int64_t rejected_before_;
  PieceSource source_;
  std::deque<Worker> workers_;  // one for each thread
  std::shared_ptr<ChunkPool> pool_;
  RowBuilder kept_;
  std::deque<SharedChunk> ready_;
  std::vector<std::pair<size_t, int64_t>> open_widths_;  // dense columns that the first row sizes
  int file_ = -1;
  uint64_t next_place_ = 0;
  uint64_t good_rows_ = 0;
  RowAccount account_;
  std::vector<FileSummary> files_;
  double progress_ = 0;
  std::future<Round> coming_;  // last, so that it is waited for first
};

}  // namespace oarlock
