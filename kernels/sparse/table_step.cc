#include <array>
#include <atomic>

#include "kernels/sparse/table_bodies.h"
#include "kernels/sparse/table_sums.h"

namespace oarlock {
namespace {

// The work in fetching one row from memory, in simple element operations.
constexpr int64_t kRowCost = 32;

template <class Part>
const Part* WhereKernelsRead(Context& context, std::span<Part> parts) {
  return context.on_host() ? parts.data() : context.Upload(parts);
}

TableGradient<float> AddUpOnHost(Context& context, std::span<const GradientPart<float>> parts,
                                 int64_t count, int64_t width) {
  constexpr int64_t kMostShards = 64;
  const std::span shards = [&] {
    const int64_t size = std::clamp<int64_t>(count * (width + kRowCost) / kParallelWork, 1,
                                             std::min<int64_t>(Threads(), kMostShards));
    return std::span(context.Scratch<SumShard>(size), size);
  }();
  const IdLabels labels{static_cast<uint32_t>(shards.size()), context.Scratch<uint32_t>(count),
                        context.Scratch<uint32_t>(count)};
  std::array<std::atomic<int64_t>, kMostShards> members{};
  ParallelFor(std::ssize(parts), 8 * count / std::ssize(parts), [&](int64_t begin, int64_t end) {
    int64_t counts[kMostShards] = {};
    for (int64_t i = begin; i < end; ++i) LabelIds(parts[i], labels, counts);
    for (size_t i = 0; i < shards.size(); ++i) members[i] += counts[i];
  });
  for (size_t i = 0; i < shards.size(); ++i)
    shards[i] = {
        {context, members[i]}, members[i], context.Scratch<float>(members[i] * SumStride(width))};
  ParallelTasks(std::ssize(shards),
                [&](int64_t i) { AddUpShard(parts, labels, i, width, shards[i]); });
  int64_t distinct = 0;
  for (SumShard& shard : shards)
    shard.first = std::exchange(distinct, distinct + shard.numbering.count());
  return {width, distinct, shards};
}

}  // namespace

template <class T>
bool PoolTables(Context& context, std::span<const TablePart<T>> parts, int64_t rows, T* out) {
  const int64_t width = parts.back().column + parts.back().width;
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host()) {
      std::atomic<bool> good = true;
      ParallelFor(rows, width + kRowCost * std::ssize(parts), [&](int64_t begin, int64_t end) {
        if (!PoolFloatTables(parts, begin, end, width, out)) good = false;
      });
      return good;
    }
  }
  auto* bad_ids = context.Scratch<int64_t>(1);
  context.Zero(bad_ids, 1);
  context.ForEach(rows * width, PoolTableColumns<T>{width, WhereKernelsRead(context, parts),
                                                    std::ssize(parts), out, bad_ids});
  return context.Download(bad_ids) == 0;
}

template <class T>
TableGradient<T> GroupGradients(Context& context, std::span<GradientPart<T>> parts, int64_t width) {
  int64_t count = 0;
  int64_t most_rows = 0;
  for (GradientPart<T>& part : parts) {
    part.first = count;
    count += part.ids;
    most_rows = std::max(most_rows, part.rows);
  }
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host() && count > 0 && std::max(count, most_rows) <= INT32_MAX)
      return AddUpOnHost(context, parts, count, width);
  }
  auto* ids = context.Scratch<int64_t>(count);
  auto* sources = context.Scratch<GradientSource<T>>(count);
  context.ForEach(std::ssize(parts) * most_rows,
                  ListGradientSources<T>{most_rows, WhereKernelsRead(context, parts), ids, sources},
                  16);
  const IdGroups groups = GroupIds(context, ids, count);
  return {width, groups.count, {}, groups, sources};
}

template <class T>
void TableGradient<T>::Write(Context& context, int64_t* ids, T* values) const {
  if constexpr (std::is_same_v<T, float>) {
    if (!shards.empty()) {
      return ParallelTasks(std::ssize(shards), [&](int64_t i) {
        const SumShard& shard = shards[i];
        std::copy_n(shard.numbering.ids(), shard.numbering.count(), ids + shard.first);
        CopySums(shard, width, values + shard.first * width);
      });
    }
  }
  context.Copy(ids, groups.ids, count);
  context.ForEach(count * width, SumGradientSources<T>{groups, sources, width, values});
}

template bool PoolTables(Context&, std::span<const TablePart<float>>, int64_t, float*);
template bool PoolTables(Context&, std::span<const TablePart<double>>, int64_t, double*);
template TableGradient<float> GroupGradients(Context&, std::span<GradientPart<float>>, int64_t);
template TableGradient<double> GroupGradients(Context&, std::span<GradientPart<double>>, int64_t);
template struct TableGradient<float>;
template struct TableGradient<double>;

}  // namespace oarlock
