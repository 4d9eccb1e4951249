#include "kernels/sparse/table_sums.h"

#include <algorithm>
#include <numeric>

#include "kernels/simd/binary.h"
#include "kernels/sparse/table_step.h"

namespace oarlock {
namespace {

constexpr int64_t kMostWorkers = 64;

struct Entry {
  int64_t id;
  uint32_t hash;
  uint32_t index;
};

struct Repeat {
  uint32_t entry, first;
};

std::span<TableSums::Run> CutIntoRuns(Context& context, std::span<const GradientPart<float>> parts,
                                      int64_t ids) {
  auto* runs = context.Scratch<TableSums::Run>(std::ssize(parts) + ids / TableSums::kRunIds);
  auto* numbers = context.Scratch<uint16_t>(ids);
  size_t count = 0;
  for (const GradientPart<float>& part : parts) {
    for (int64_t begin = 0; begin < part.ids; begin += TableSums::kRunIds) {
      const int64_t* offsets = part.bags.offsets;
      const int64_t row = offsets == nullptr || begin == 0
                              ? begin
                              : std::upper_bound(offsets, offsets + part.rows, begin) - offsets - 1;
      runs[count++] = {&part, begin, std::min(part.ids, begin + TableSums::kRunIds), row,
                       numbers + part.first + begin};
    }
  }
  return {runs, count};
}

int64_t FirstIdOf(const TableSums::Run& run) { return run.part->first + run.begin; }

}  // namespace

struct alignas(64) TableSums::Worker {
  std::span<const Entry> EntriesOf(int64_t shard) const {
    return {by_shard + shard_bounds[shard], by_shard + shard_bounds[shard + 1]};
  }

  // Its runs, and their entries.
  std::span<Run> runs;
  int64_t first_entry;
  IdNumbering numbering;
  Entry* by_shard;
  uint32_t* shard_bounds;
  int64_t first_row, first_spare;

  // Its shards, and the repeats in them, whoever has those.
  int64_t first_shard, last_shard;
  uint32_t* first_entries;  // of one shard's distinct ids
  Repeat* repeats;
  int64_t repeat_count;
  int64_t repeats_by_worker[kMostWorkers];
};

TableSums::TableSums(Context& context, std::span<const GradientPart<float>> parts, int64_t ids,
                     int64_t width)
    : width_(width),
      shards_(std::min<int64_t>(ids / (2 * kRunIds) + 1, IdNumbering::kShardMask + 1)),
      entry_ids_(context.Scratch<int64_t>(ids)),
      entry_rows_(context.Scratch<uint32_t>(ids)) {
  std::span<Run> runs = CutIntoRuns(context, parts, ids);
  const int64_t count =
      std::clamp<int64_t>(ids * (width + 16) / kParallelWork, 1,
                          std::min<int64_t>({Threads(), kMostWorkers, std::ssize(runs)}));
  workers_ = {context.Scratch<Worker>(count), static_cast<size_t>(count)};
  auto* by_shard = context.Scratch<Entry>(ids);
  for (int64_t i = 0; i < count; ++i) {
    const size_t own = runs.size() / (count - i);
    workers_[i] = {.runs = runs.first(own),
                   .first_entry = FirstIdOf(runs[0]),
                   .numbering = {context, kRunIds},
                   .by_shard = by_shard + FirstIdOf(runs[0]),
                   .shard_bounds = context.Scratch<uint32_t>(shards_ + 2),
                   .first_shard = shards_ * i / count,
                   .last_shard = shards_ * (i + 1) / count};
    runs = runs.subspan(own);
  }
  ParallelTasks(count, [&](int64_t i) { ListEntries(workers_[i]); });

  for (Worker& worker : workers_) {
    int64_t all = 0;
    int64_t most = 0;
    for (int64_t shard = worker.first_shard; shard < worker.last_shard; ++shard) {
      const int64_t entries = EntriesIn(shard);
      all += entries;
      most = std::max(most, entries);
    }
    worker.numbering = {context, most};
    worker.first_entries = context.Scratch<uint32_t>(most);
    worker.repeats = context.Scratch<Repeat>(all);
  }
  ParallelTasks(count, [&](int64_t i) { FindRepeats(workers_[i]); });

  for (int64_t i = 0; i < count; ++i) {
    int64_t repeats = 0;
    for (const Worker& other : workers_) repeats += other.repeats_by_worker[i];
    workers_[i].first_row =
        std::exchange(distinct_, distinct_ + workers_[i].shard_bounds[shards_] - repeats);
    workers_[i].first_spare = std::exchange(repeats_, repeats_ + repeats);
  }
}

int64_t TableSums::EntriesIn(int64_t shard) const {
  int64_t count = 0;
  for (const Worker& worker : workers_) count += std::ssize(worker.EntriesOf(shard));
  return count;
}

void TableSums::ListEntries(Worker& worker) const {
  int64_t* const ids = entry_ids_;
  int64_t end = worker.first_entry;
  for (Run& run : worker.runs) {
    IdNumbering numbering = worker.numbering;  // a copy, which stores cannot alias
    numbering.Clear(run.end - run.begin);
    const Bags bags = run.part->bags;
    uint16_t* number = run.numbers;
    for (int64_t i = run.begin, last = run.end; i < last; ++i)
      *number++ = numbering.Number(bags.Id(i));
    run.distinct = numbering.count();
    end = std::copy_n(numbering.ids(), run.distinct, ids + end) - ids;
  }
  std::fill(entry_rows_ + worker.first_entry, entry_rows_ + end, 0);
  // A counting sort, which moves each shard's start to its end.
  const int64_t shards = shards_;
  uint32_t* const bounds = worker.shard_bounds;
  Entry* const sorted = worker.by_shard;
  std::fill_n(bounds, shards + 2, 0);
  for (int64_t i = worker.first_entry; i < end; ++i)
    ++bounds[IdNumbering::ShardOf(IdNumbering::Hash(ids[i]), shards) + 2];
  std::partial_sum(bounds, bounds + shards + 2, bounds);
  for (int64_t i = worker.first_entry; i < end; ++i) {
    const uint32_t hash = IdNumbering::Hash(ids[i]);
    Entry* const place = sorted + bounds[IdNumbering::ShardOf(hash, shards) + 1]++;
    *place = {ids[i], hash, static_cast<uint32_t>(i)};
    __builtin_prefetch(place + 8, 1);
  }
}

void TableSums::FindRepeats(Worker& worker) const {
  Repeat* const repeats = worker.repeats;
  uint32_t* const firsts = worker.first_entries;
  int64_t found = 0;
  for (int64_t shard = worker.first_shard; shard < worker.last_shard; ++shard) {
    IdNumbering numbering = worker.numbering;
    numbering.Clear(EntriesIn(shard));
    for (size_t from = 0; from < workers_.size(); ++from) {
      const int64_t before = found;
      for (const Entry& entry : workers_[from].EntriesOf(shard)) {
        __builtin_prefetch(&entry + 64);
        const int64_t known = numbering.count();
        firsts[known] = entry.index;
        const uint32_t number = numbering.Number(entry.id, entry.hash);
        repeats[found] = {entry.index, firsts[number]};
        found += number < known ? 1 : 0;
      }
      worker.repeats_by_worker[from] += found - before;
    }
  }
  worker.repeat_count = found;
  for (const Repeat& repeat : std::span(repeats, found)) entry_rows_[repeat.entry] = 1;
}

void TableSums::Write(Context& context, int64_t* ids, float* values) const {
  const int64_t width = width_;
  auto* spares = context.Scratch<float>(repeats_ * width);
  ParallelTasks(std::ssize(workers_), [&](int64_t index) {
    const Worker& worker = workers_[index];
    int64_t entry = worker.first_entry;
    int64_t row = worker.first_row;
    int64_t spare = worker.first_spare;
    float* rows[kRunIds];
    for (const Run& run : worker.runs) {
      for (int64_t i = 0; i < run.distinct; ++i, ++entry) {
        const bool repeats = entry_rows_[entry] != 0;
        if (!repeats) ids[row] = entry_ids_[entry];
        entry_rows_[entry] = repeats ? spare++ : row++;
        rows[i] = (repeats ? spares : values) + entry_rows_[entry] * width;
      }
      AddUpRun(run, width, rows);
    }
  });
  ParallelFor(std::ssize(workers_), repeats_ * (width + 64) / std::ssize(workers_),
              [&](int64_t begin, int64_t end) {
                for (const Worker& worker : workers_.subspan(begin, end - begin)) {
                  for (const Repeat& repeat : std::span(worker.repeats, worker.repeat_count)) {
                    simd::AddInto(spares + entry_rows_[repeat.entry] * width, width,
                                  values + entry_rows_[repeat.first] * width);
                  }
                }
              });
}

}  // namespace oarlock
