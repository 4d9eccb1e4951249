// The parsed chunks of some files, in file order, through a bounded queue.
//
// Parsing happens in rounds of a few pieces for each thread. On the CPU a round runs on the step's
// own threads when the queue is empty, so that parsers and kernels never compete for a core. Where
// a device does the computing, the next round runs in the background instead.
#pragma once

#include <cstdint>
#include <exception>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "framework/data/multislot_parser.h"

namespace oarlock {

struct StreamOptions {
  std::vector<std::string> files;
  int64_t max_bad_rows = 0;
  bool background = false;
};

class ChunkStream {
 public:
  ChunkStream(FeedDesc desc, const StreamOptions& options);

  // Null at the end. The chunk is reused once the caller lets go of it. Fails, with file, line and
  // slot, as soon as a round has found one bad row too many.
  std::shared_ptr<const RecordChunk> Next();

  const FeedDesc& desc() const { return desc_; }
  int64_t rows_read() const { return rows_read_; }
  int64_t rows_rejected() const { return rows_rejected_; }
  int64_t bytes_read() const { return bytes_read_; }
  // "FILE:LINE"
  std::string Place(const RecordChunk& chunk, int64_t line) const;

 private:
  struct Round {
    std::vector<std::shared_ptr<RecordChunk>> chunks;
    int64_t bytes = 0;
  };

  void StartRound();
  void ParseRound(Round& round, int threads);
  void Account(RecordChunk& chunk);

  FeedDesc desc_;
  int64_t max_bad_rows_;
  bool background_;
  TextSource source_;
  std::vector<TextPiece> pieces_;  // one for each thread
  std::vector<std::shared_ptr<RecordChunk>> pool_;
  Round ready_;
  size_t taken_ = 0;
  int file_ = -1;
  int64_t next_line_ = 1;
  int64_t rows_read_ = 0;
  int64_t rows_rejected_ = 0;
  int64_t bytes_read_ = 0;
  std::future<Round> coming_;  // last, so that it is waited for first
};

}  // namespace oarlock
