#include "framework/data/chunk_stream.h"

#include <glog/logging.h>

#include <mutex>

#include "framework/base/parallel.h"

namespace oarlock {
namespace {

constexpr int kPiecesPerThread = 4;
constexpr int64_t kWarnedRows = 10;

}  // namespace

std::string ToString(const RowAccount& account) {
  return Cat(account.read, " rows read = ", account.used, " used + ", account.rejected,
             " rejected + ", account.sampled_out, " sampled out");
}

ChunkStream::ChunkStream(FeedDesc desc, const StreamOptions& options)
    : desc_(std::move(desc)),
      max_bad_rows_(options.max_bad_rows),
      background_(options.background),
      source_(options.files) {
  StartRound();
}

void ChunkStream::StartRound() {
  const int threads = Threads();
  Round round;
  for (size_t i = 0; std::ssize(round.chunks) < int64_t{threads} * kPiecesPerThread; ++i) {
    if (i == pool_.size()) pool_.push_back(std::make_shared<RecordChunk>());
    if (pool_[i].use_count() == 1) round.chunks.push_back(pool_[i]);
  }
  coming_ = std::async(background_ ? std::launch::async : std::launch::deferred,
                       [this, threads, round = std::move(round)]() mutable {
                         ParseRound(round, threads);
                         return std::move(round);
                       });
}

void ChunkStream::ParseRound(Round& round, int threads) {
  const ThreadBudget budget(threads);
  pieces_.resize(threads);
  std::mutex mutex;
  size_t filled = 0;
  bool failed = false;
  ParallelTasks(threads, [&](int64_t thread) {
    while (true) {
      std::unique_lock lock(mutex);
      if (failed || filled == round.chunks.size()) return;
      failed = true;  // stays so if the source throws
      const bool more = source_.Next(pieces_[thread]);
      failed = false;
      if (!more) return;
      RecordChunk& chunk = *round.chunks[filled++];
      round.bytes += std::ssize(pieces_[thread].text);
      lock.unlock();
      ParseMultiSlot(desc_, pieces_[thread], max_bad_rows_, chunk);
    }
  });
  round.chunks.resize(filled);
}

std::string ChunkStream::Place(const RecordChunk& chunk, int64_t line) const {
  return Cat(source_.files()[chunk.file], ':', chunk.first_line + line);
}

void ChunkStream::Account(RecordChunk& chunk) {
  if (std::exchange(file_, chunk.file) != chunk.file) next_line_ = 1;
  chunk.first_line = std::exchange(next_line_, next_line_ + chunk.line_count);
  rows_read_ += chunk.rows() + std::ssize(chunk.bad_rows);
  for (const BadRow& row : chunk.bad_rows) {
    if (++rows_rejected_ > max_bad_rows_) {
      Fail(Place(chunk, row.line), ": ", row.reason,
           max_bad_rows_ > 0 ? Cat(" (one more bad row than the ", max_bad_rows_, " allowed)") : "");
    }
    LOG_IF(WARNING, rows_rejected_ <= kWarnedRows) << Place(chunk, row.line) << ": row rejected: " << row.reason;
  }
}

std::shared_ptr<const RecordChunk> ChunkStream::Next() {
  if (taken_ == ready_.chunks.size()) {
    if (!coming_.valid()) return nullptr;
    ready_ = coming_.get();
    taken_ = 0;
    if (ready_.chunks.empty()) return nullptr;
    bytes_read_ += ready_.bytes;
    for (const auto& chunk : ready_.chunks) Account(*chunk);
    StartRound();
  }
  return std::move(ready_.chunks[taken_++]);
}

}  // namespace oarlock
