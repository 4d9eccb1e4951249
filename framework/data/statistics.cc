#include "framework/data/statistics.h"

#include <absl/container/flat_hash_set.h>

#include <atomic>

#include "framework/base/parallel.h"

namespace oarlock {
namespace {

// Enough work to pay for waking the threads, and little enough to be in their caches.
constexpr int64_t kCellsPerThread = int64_t{1} << 18;

template <class T>
void Widen(std::pair<T, T>& range, const std::pair<T, T>& more) {
  range = {std::min(range.first, more.first), std::max(range.second, more.second)};
}

void AddLengths(LengthSummary& to, const LengthSummary& more) {
  to = {std::min(to.shortest, more.shortest), std::max(to.longest, more.longest),
        to.filled + more.filled};
}

std::span<const uint64_t> IdsOf(const Tensor& tensor) {
  return {static_cast<const uint64_t*>(tensor.raw()), static_cast<size_t>(tensor.numel())};
}

void Add(SlotStatistics& slot, const Tensor& batch) {
  slot.values += batch.numel();
  if (!batch.lod().empty()) {
    slot.sequences += batch.lod().Sequences(0);
    SummarizeLengths(batch.lod()[0].data(), batch.lod().Sequences(0), slot.lengths);
  } else {
    const int64_t width = batch.dims().width();
    slot.sequences += batch.dims()[0];
    AddLengths(slot.lengths, {width, width, width > 0 ? batch.dims()[0] : 0});
  }
  if (batch.dtype() == DataType::kFloat32)
    Widen(slot.floats, RangeOf(batch.data<float>(), batch.numel()));
  if (batch.dtype() == DataType::kInt64)
    Widen(slot.ids, RangeOf(IdsOf(batch).data(), batch.numel()));
}

}  // namespace

struct DataScanner::Worker {
  explicit Worker(size_t slots) : tensors(slots), statistics(slots) {
    for (Tensor& tensor : tensors) pointers.push_back(&tensor);
  }

  std::vector<Tensor> tensors;
  std::vector<Tensor*> pointers;
  std::vector<SlotStatistics> statistics;
};

struct DataScanner::IdSets {
  std::vector<absl::flat_hash_set<uint64_t>> by_slot;
};

DataScanner::DataScanner(const std::vector<FeedSlot>& slots, bool keep_ids) : slots_(slots) {
  // Each thread takes whole batches; or, with the sets, some slots of every batch.
  for (int i = 0; i < (keep_ids ? 1 : Threads()); ++i) workers_.emplace_back(slots.size());
  if (!keep_ids) return;
  ids_ = std::make_unique<IdSets>();
  ids_->by_slot.resize(slots.size());
}

DataScanner::~DataScanner() = default;

void DataScanner::Scan(BatchReader& reader, FunctionRef<void()> tick) {
  const auto slots = std::ssize(slots_);
  const auto take = [&](const Batch& batch, Worker& worker) {
    batch.Fill(worker.pointers);
    ParallelFor(slots, 32 * batch.rows(), [&](int64_t begin, int64_t end) {
      for (int64_t slot = begin; slot < end; ++slot) {
        const Tensor& tensor = worker.tensors[slot];
        Add(worker.statistics[slot], tensor);
        if (!ids_ || tensor.dtype() != DataType::kInt64) continue;
        for (const uint64_t id : IdsOf(tensor)) ids_->by_slot[slot].insert(id);
      }
    });
  };
  for (bool more = true; more; tick()) {
    std::vector<std::unique_ptr<Batch>> batches;
    for (int64_t cells = 0; more && (cells < kCellsPerThread * std::ssize(workers_) ||
                                     batches.size() % workers_.size() != 0);) {
      std::unique_ptr<Batch> batch = reader.Next();
      more = batch != nullptr;
      if (!more) break;
      cells += (batch->rows() + 8) * (slots + 1);
      batches.push_back(std::move(batch));
    }
    std::atomic<size_t> next = 0;
    ParallelTasks(std::ssize(workers_), [&](int64_t worker) {
      for (size_t i = next++; i < batches.size(); i = next++) take(*batches[i], workers_[worker]);
    });
  }
}

std::vector<SlotStatistics> DataScanner::Statistics() const {
  std::vector<SlotStatistics> totals(slots_.size());
  for (size_t slot = 0; slot < totals.size(); ++slot) {
    SlotStatistics& total = totals[slot];
    for (const Worker& worker : workers_) {
      const SlotStatistics& part = worker.statistics[slot];
      total.values += part.values;
      total.sequences += part.sequences;
      AddLengths(total.lengths, part.lengths);
      Widen(total.ids, part.ids);
      Widen(total.floats, part.floats);
    }
    if (ids_ && slots_[slot].type().dtype == DataType::kInt64)
      total.distinct = ids_->by_slot[slot].size();
  }
  return totals;
}

std::vector<std::vector<uint64_t>> DataScanner::DistinctIds(int64_t shards) const {
  Require(ids_ != nullptr && shards > 0, "distinct ids need keep_ids and at least one shard");
  std::vector<std::vector<uint64_t>> ids(shards);
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (slots_[slot].dense) continue;
    for (const uint64_t id : ids_->by_slot[slot]) ids[id % shards].push_back(id);
  }
  ParallelTasks(shards, [&](int64_t shard) {
    std::ranges::sort(ids[shard]);
    ids[shard].erase(std::ranges::unique(ids[shard]).begin(), ids[shard].end());
  });
  return ids;
}

}  // namespace oarlock
