#include "framework/data/chunk_stream.h"

#include <glog/logging.h>
#include <xxhash.h>

#include <chrono>
#include <mutex>

#include "framework/base/causes.h"
#include "framework/base/parallel.h"
#include "framework/data/binary_dataset.h"

namespace oarlock {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kRoundBytesPerThread = int64_t{2} << 20;
constexpr size_t kRoundPiecesPerThread = 32;
// Rows from a slow source are handed on after this long.
constexpr auto kRoundTime = std::chrono::milliseconds(100);
constexpr int64_t kWarnedRows = 10;

PieceSource::Cut CutFor(const DataSpec& spec) {
  const FeedDesc& desc = spec.desc;
  if (desc.parser_library.empty())
    return desc.preset().instant ? PieceSource::Cut::kInstantRecords : PieceSource::Cut::kLines;
  Require(spec.options.allow_exec, "the descriptor's so_parser_name ", Quoted(desc.parser_library),
          " runs code; pass --allow_exec to allow that");
  return PluginTakesWholeFiles(desc) ? PieceSource::Cut::kWholeFiles : PieceSource::Cut::kLines;
}

std::unique_ptr<RowParser> NewParser(const DataSpec& spec) {
  const FeedDesc& desc = spec.desc;
  if (!desc.parser_library.empty()) return NewPluginParser(desc, spec.files);
  if (desc.preset().instant) return NewInstantParser();
  return desc.format == TextFormat::kMultiSlot ? NewMultiSlotParser(desc) : NewWordParser(desc);
}

}  // namespace

// Chunks come back here when their last user lets go, so a steady stream allocates nothing.
class ChunkStream::ChunkPool : public std::enable_shared_from_this<ChunkPool> {
 public:
  std::shared_ptr<RecordChunk> Take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) {
      idle_.reserve(std::bit_ceil(++made_));  // a chunk that comes back must need no memory
      idle_.push_back(std::make_unique<RecordChunk>());
    }
    RecordChunk* taken = idle_.back().release();
    idle_.pop_back();
    return {taken, [home = weak_from_this()](RecordChunk* returned) {
              std::unique_ptr<RecordChunk> chunk(returned);
              chunk->mapping.reset();
              const std::shared_ptr<ChunkPool> pool = home.lock();
              if (!pool) return;
              const std::scoped_lock held(pool->mutex_);
              pool->idle_.push_back(std::move(chunk));
            }};
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<RecordChunk>> idle_;
  size_t made_ = 0;
};

void ReportRejected(const DataOptions& options, const RejectedRow& row, int64_t count) {
  LOG_IF(WARNING, count <= kWarnedRows) << row.place << ": row rejected: " << row.reason;
  if (options.on_reject) options.on_reject(row);
}

void Reject(const DataOptions& options, const RejectedRow& row, int64_t count) {
  const int64_t budget = options.max_bad_rows;
  if (count > budget) {
    Fail(row.place, ": ", row.reason,
         budget > 0 ? Cat(" (one more bad row than the ", budget, " allowed)") : "");
  }
  ReportRejected(options, row, count);
}

ChunkStream::ChunkStream(std::shared_ptr<const DataSpec> spec, bool background,
                         int64_t rejected_before)
    : spec_(std::move(spec)),
      background_(background),
      rejected_before_(rejected_before),
      source_(spec_->desc, spec_->files, CutFor(*spec_), spec_->options.allow_exec),
      pool_(std::make_shared<ChunkPool>()),
      kept_(spec_->desc),
      files_(spec_->files.size()) {
  if (spec_->options.given) {
    TakeGiven(*spec_->options.given);
    return;
  }
  for (int thread = 0; thread < Threads(); ++thread)
    workers_.emplace_back(spec_->desc).parser = NewParser(*spec_);
  const std::vector<FeedSlot> slots = spec_->desc.UsedSlots();
  for (size_t i = 0; i < slots.size() && !spec_->desc.dense_rows_vary(); ++i) {
    if (slots[i].dense && slots[i].width() == kUnknown)
      open_widths_.emplace_back(kRowFields + i, kUnknown);
  }
  StartRound();
}

void ChunkStream::TakeGiven(const GivenRows& given) {
  account_.read = account_.rejected = given.rejected;
  for (const SharedChunk& chunk : given.chunks) {
    account_.read += chunk->rows;
    if (SharedChunk kept = Sample(chunk); kept->rows > 0) ready_.push_back(std::move(kept));
  }
  progress_ = 1;
}

void ChunkStream::StartRound() {
  coming_ = std::async(background_ ? std::launch::async : std::launch::deferred,
                       [this] { return ParseRound(); });
}

void ChunkStream::Parse(Worker& worker, ParsedPiece& result) const {
  try {
    result.chunk = pool_->Take();
    if (worker.piece.layout) return OpenDatasetChunk(worker.piece, worker.rows, result);
    worker.parser->Parse(worker.piece, spec_->options.max_bad_rows, worker.rows, result);
    result.values_dropped = worker.rows.Seal(*result.chunk, spec_->desc.preset());
  } catch (const std::exception& error) {
    result.failure = {result.lines, CauseOf(error)};
  }
}

ChunkStream::Round ChunkStream::ParseRound() {
  const auto threads = static_cast<int>(workers_.size());
  const ThreadBudget budget(threads);
  const Clock::time_point deadline = Clock::now() + kRoundTime;
  Round round;
  std::mutex mutex;
  int64_t bytes = 0;
  std::atomic<bool> failed = false;
  const auto wants_more = [&] {
    if (round.last || failed) return false;
    return round.pieces.empty() ||
           (Clock::now() < deadline && round.pieces.size() < kRoundPiecesPerThread * threads &&
            (bytes < kRoundBytesPerThread * threads || round.pieces.size() < workers_.size()));
  };
  ParallelTasks(threads, [&](int64_t thread) {
    Worker& worker = workers_[thread];
    for (std::unique_lock lock(mutex); wants_more();) {
      const Clock::time_point start = Clock::now();
      PieceSource::Result found = PieceSource::Result::kEnd;
      try {
        found = source_.Next(worker.piece);
      } catch (const Error&) {
        round.error = std::current_exception();
      }
      round.last = found == PieceSource::Result::kEnd;
      if (found != PieceSource::Result::kPiece) continue;
      ParsedPiece& result = round.pieces.emplace_back();
      result.file = worker.piece.file;
      bytes += result.bytes = std::ssize(worker.piece.bytes);
      lock.unlock();
      Parse(worker, result);
      worker.piece.owner.reset();
      result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
      if (result.failure || std::ssize(result.bad_rows) > spec_->options.max_bad_rows)
        failed = true;
      lock.lock();
    }
  });
  round.progress = source_.progress();
  return round;
}

void ChunkStream::RejectOtherWidths(ParsedPiece& piece) {
  RecordChunk& chunk = *piece.chunk;
  const auto settled = [&](const std::pair<size_t, int64_t>& open) {
    const PackedColumn& column = chunk.columns[open.first];
    return column.offset_bytes == 0 && column.shortest == open.second;
  };
  if (std::ranges::all_of(open_widths_, settled)) return;
  for (int64_t index = 0; index < chunk.rows; ++index) {
    const RowRun row = AllRows(chunk).Row(index);
    std::string fault;
    for (auto& [column, width] : open_widths_) {
      const size_t slot = kept_.column_cells()[column] - kRowFields;
      const int64_t count = chunk.column(column).Length(index);
      Dims shape = spec_->desc.slots[slot].type().dims;
      std::ranges::replace(shape, kUnknown, 1);
      if (width == kUnknown && count % shape.numel() == 0) width = count;
      if (count == width || !fault.empty()) continue;
      fault =
          Cat(kept_.SlotTitle(slot), " is dense and has ", count, " values, ",
              width == kUnknown ? Cat("which do not fill its shape ", spec_->desc.slots[slot].shape)
                                : Cat("but had ", width, " in the first row"));
    }
    if (fault.empty()) kept_.CopyRows(row);
    if (!fault.empty())
      piece.bad_rows.push_back({static_cast<int64_t>(row.Value(kPlaceField)), std::move(fault)});
  }
  kept_.Seal(chunk);
  std::ranges::stable_sort(piece.bad_rows, {}, &BadRow::line);
}

void ChunkStream::Account(ParsedPiece& piece) {
  if (std::exchange(file_, piece.file) != piece.file)
    next_place_ = (static_cast<uint64_t>(file_) << kLineBits) + 1;
  const uint64_t first = std::exchange(next_place_, next_place_ + piece.lines);
  if (!piece.failure) RejectOtherWidths(piece);

  for (BadRow& bad : piece.bad_rows) {
    const RejectedRow row{PlaceName(spec_->files, first + bad.line), std::move(bad.reason),
                          std::move(bad.text)};
    Reject(spec_->options, row, rejected_before_ + ++account_.rejected);
  }
  if (piece.failure)
    Fail(PlaceName(spec_->files, first + piece.failure->line), ": ", piece.failure->reason);
  piece.chunk->columns[kPlaceField].base += first;
  const int64_t rows = piece.chunk->rows + std::ssize(piece.bad_rows);
  account_.read += rows;
  account_.values_dropped += piece.values_dropped;
  FileSummary& file = files_[file_];
  file = {file.rows + rows, file.rejected + std::ssize(piece.bad_rows), file.bytes + piece.bytes,
          file.seconds + piece.seconds};
}

// A row's fate depends on the seed and its number among the good rows, whatever the file's form.
SharedChunk ChunkStream::Sample(SharedChunk chunk) {
  const DataOptions& options = spec_->options;
  if (options.sample_rate >= 1) return chunk;
  for (int64_t row = 0; row < chunk->rows; ++row, ++good_rows_) {
    const uint64_t draw = XXH64(&good_rows_, sizeof(good_rows_), options.seed);
    if (static_cast<double>(draw >> 11) * 0x1p-53 < options.sample_rate)
      kept_.CopyRows(AllRows(*chunk).Row(row));
  }
  account_.sampled_out += chunk->rows - kept_.rows();
  auto sample = std::make_shared<RecordChunk>();
  kept_.Seal(*sample);
  return sample;
}

SharedChunk ChunkStream::Next() {
  while (ready_.empty()) {
    if (!coming_.valid()) return nullptr;
    Round round = coming_.get();
    for (ParsedPiece& piece : round.pieces) {
      Account(piece);
      SharedChunk chunk = Sample(std::move(piece.chunk));
      if (chunk->rows > 0) ready_.push_back(std::move(chunk));
    }
    if (round.error) std::rethrow_exception(round.error);
    progress_ = round.progress;
    if (!round.last) StartRound();
  }
  SharedChunk chunk = std::move(ready_.front());
  ready_.pop_front();
  return chunk;
}

}  // namespace oarlock
