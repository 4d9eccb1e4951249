#include "framework/data/shard_reader.h"

#include "framework/base/communicator.h"
#include "framework/data/record_batch.h"

namespace oarlock {
namespace {

size_t ShardOf(size_t reader) { return ThisRank() + reader * RankCount(); }

}  // namespace

ShardReader::ShardReader(std::shared_ptr<const DataSpec> spec,
                         std::vector<std::unique_ptr<BatchReader>> readers,
                         std::vector<int64_t> taken)
    : spec_(std::move(spec)),
      readers_(std::move(readers)),
      taken_(std::move(taken)),
      given_(readers_.size()) {}

const std::vector<FeedSlot>& ShardReader::slots() const {
  return readers_.empty() ? spec_->outputs : readers_[0]->slots();
}

std::unique_ptr<Batch> ShardReader::Next() {
  for (; current_ < readers_.size(); ++current_, passed_ = 0) {
    BatchReader& reader = *readers_[current_];
    for (; passed_ < taken_[ShardOf(current_)]; ++passed_) {
      Require(reader.Next() != nullptr, "the data ends after ", passed_,
              " batches, but the checkpoint was written after ", taken_[ShardOf(current_)]);
    }
    if (std::unique_ptr<Batch> batch = reader.Next()) {
      ++given_[current_];
      return batch;
    }
  }
  return Ranks() != nullptr ? std::make_unique<RecordBatch>(spec_) : nullptr;
}

RowAccount ShardReader::account() const {
  RowAccount account;
  for (const auto& reader : readers_) account += reader->account();
  return account;
}

double ShardReader::progress() const {
  if (current_ == readers_.size()) return 1;
  return (static_cast<double>(current_) + readers_[current_]->progress()) /
         static_cast<double>(readers_.size());
}

void ShardReader::Cancel() {
  for (const auto& reader : readers_) reader->Cancel();
}

std::vector<int64_t> ShardReader::Taken(int64_t batches) const {
  std::vector<int64_t> taken(taken_.size());
  for (size_t i = 0; i < readers_.size(); ++i) {
    const int64_t used = std::min<int64_t>(batches, given_[i]);
    taken[ShardOf(i)] = taken_[ShardOf(i)] + used;
    batches -= used;
  }
  SumOverRanks(taken.data(), std::ssize(taken));
  return taken;
}

}  // namespace oarlock
