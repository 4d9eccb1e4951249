#include "framework/data/record_reader.h"

#include <xxhash.h>

#include <numeric>
#include <random>

namespace oarlock {
namespace {

template <class T>
void Shuffle(std::span<T> items, uint64_t seed) {
  std::mt19937_64 random(seed);
  for (size_t left = items.size(); left > 1; --left)
    std::swap(items[left - 1], items[static_cast<size_t>(__uint128_t{random()} * left >> 64)]);
}

}  // namespace

void ShuffleRuns(std::span<RowRun> runs, uint64_t seed) { Shuffle(runs, seed); }

std::vector<uint32_t> Permutation(size_t size, uint64_t seed) {
  Require(size <= UINT32_MAX, "cannot shuffle more than 2^32 pages");
  std::vector<uint32_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  Shuffle(std::span(order), seed);
  return order;
}

uint64_t SeedFor(uint64_t seed, uint64_t part) { return XXH64(&part, sizeof(part), ~seed); }

RecordReader::RecordReader(std::shared_ptr<const DataSpec> spec, uint64_t pass)
    : spec_(std::move(spec)),
      stream_(std::make_unique<ChunkStream>(spec_, spec_->options.device != "cpu")),
      seed_(SeedFor(spec_->options.seed, pass)),
      order_(std::make_shared<RowOrder>()) {}

RecordReader::RecordReader(std::shared_ptr<const DataSpec> spec,
                           std::shared_ptr<const RowOrder> order, const RowAccount& account,
                           std::vector<FileSummary> files)
    : spec_(std::move(spec)),
      order_(std::move(order)),
      account_(account),
      files_(std::move(files)) {}

// The stream's next chunk, or its next rows, shuffled.
void RecordReader::ReadOrder() {
  auto order = std::make_shared<RowOrder>();
  order_ = order;
  run_ = 0;
  const int64_t wanted = spec_->options.shuffle_buffer;
  do {
    if (!chunk_ || buffered_ == chunk_->rows) {
      chunk_ = stream_->Next();
      buffered_ = 0;
      if (!chunk_) break;
    }
    order->chunks.push_back(chunk_);
    if (wanted == 0) {
      order->runs.push_back(AllRows(*chunk_));
      buffered_ = chunk_->rows;
    }
    while (buffered_ < chunk_->rows && std::ssize(order->runs) < wanted)
      order->runs.push_back(AllRows(*chunk_).Row(buffered_++));
  } while (std::ssize(order->runs) < wanted);
  if (wanted > 0) ShuffleRuns(order->runs, SeedFor(seed_, used_));
}

bool RecordReader::HasRun() {
  if (run_ == order_->runs.size() && stream_) ReadOrder();
  return run_ < order_->runs.size();
}

std::unique_ptr<RecordBatch> RecordReader::NextRecords() {
  RequireNotInterrupted();
  const FeedDesc& desc = spec_->desc;
  const bool paged = !order_->starts_page.empty();
  // The sizes in Paddle's binary records are those of batches that end with their file.
  const bool by_file = desc.preset().instant && !paged && !spec_->options.shuffle &&
                       spec_->options.shuffle_buffer == 0;
  auto batch = std::make_unique<RecordBatch>(spec_);
  int64_t room = desc.line_is_batch ? 1 : paged ? desc.pv_batch_size : desc.batch_size;
  while ((room > 0 || paged) && HasRun()) {
    RowRun rows = order_->runs[run_];
    rows.begin += taken_;
    if (by_file && batch->rows() > 0 && rows.file() != batch->runs()[0].file()) break;
    if (paged) {
      if (order_->starts_page[run_] && room-- == 0) break;
    } else {
      rows.end = rows.begin + std::min(rows.rows(), room);
      room -= rows.rows();
    }
    batch->Add(order_, run_, rows);
    used_ += rows.rows();
    taken_ += rows.rows();
    if (rows.end == order_->runs[run_].end) {
      ++run_;
      taken_ = 0;
    }
  }
  return batch->rows() > 0 ? std::move(batch) : nullptr;
}

RowAccount RecordReader::account() const {
  RowAccount account = stream_ ? stream_->account() : account_;
  // A merged row stands for several, which the whole pass's account knows.
  if (stream_ || run_ < order_->runs.size()) account.used = used_;
  return account;
}

double RecordReader::progress() const {
  // The parser is ahead of the batches.
  const RowAccount rows = account();
  const int64_t good = std::max<int64_t>(rows.read - rows.rejected - rows.sampled_out, 1);
  return (stream_ ? stream_->progress() : 1) * static_cast<double>(rows.used) /
         static_cast<double>(good);
}

void RecordReader::Cancel() {
  if (stream_) stream_->Cancel();
}

}  // namespace oarlock
