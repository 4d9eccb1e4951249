#include "kernels/sparse/group_ids.h"

#include <array>
#include <utility>

#include "kernels/simd/binary.h"
#include "kernels/sparse/group_bodies.h"
#include "kernels/sparse/id_numbering.h"

namespace oarlock {
namespace {

constexpr int kMostShards = 8;
constexpr int64_t kIdsPerShard = 2048;

struct Groups {
  Groups(Context& context, int64_t size)
      : ids(context.Scratch<int64_t>(size)),
        offsets(context.Scratch<int64_t>(size + 1)),
        members(context.Scratch<int64_t>(size)) {}
  IdGroups Done(int64_t count) const { return {count, ids, offsets, members}; }

  int64_t* ids;
  int64_t* offsets;
  int64_t* members;
};

IdGroups BySorting(Context& context, const int64_t* ids, int64_t count) {
  const Groups groups(context, count);
  auto* keys = context.Scratch<int64_t>(count);
  auto* run_of = context.Scratch<int64_t>(count + 1);
  context.ForEach(count, NumberIds{ids, keys, groups.members});
  context.SortPairs(keys, groups.members, count);
  context.ForEach(count + 1, MarkRuns{{keys, count}, run_of});
  context.ExclusiveScan(run_of, count + 1);
  context.ForEach(count + 1, RecordRuns{{keys, count}, run_of, groups.ids, groups.offsets});
  return groups.Done(context.Download(run_of + count));
}

// The ids whose hash falls to one thread. Groups are numbered in order of first appearance.
class alignas(64) Shard {
 public:
  void Reserve(Context& context, int64_t count) {
    positions_ = context.Scratch<uint32_t>(count + 1);
    group_of_ = context.Scratch<uint32_t>(count);
    sizes_ = context.Scratch<uint32_t>(count);
    numbering_ = {context, count};
  }

  void Collect(const int64_t* ids, int64_t count, uint64_t shard, uint64_t shards) {
    uint32_t taken = 0;
    for (int64_t i = 0; i < count; ++i) {
      positions_[taken] = i;
      taken += IdNumbering::ShardOf(IdNumbering::Hash(ids[i]), shards) == shard ? 1 : 0;
    }
    IdNumbering numbering = numbering_;  // a copy, which stores cannot alias
    numbering.Clear(taken);
    std::fill_n(sizes_, taken, 0);
    for (uint32_t i = 0; i < taken; ++i)
      ++sizes_[group_of_[i] = numbering.Number(ids[positions_[i]])];
    members = taken;
    count_of_groups = numbering.count();
  }

  void Write(const Groups& to, int64_t first_group, int64_t first_member) {
    for (int64_t group = 0; group < count_of_groups; ++group) {
      to.ids[first_group + group] = numbering_.ids()[group];
      to.offsets[first_group + group] = first_member;
      first_member += std::exchange(sizes_[group], first_member);
    }
    for (int64_t i = 0, end = members; i < end; ++i)
      to.members[sizes_[group_of_[i]]++] = positions_[i];
  }

  int64_t members = 0;
  int64_t count_of_groups = 0;

 private:
  uint32_t* positions_ = nullptr;
  uint32_t* group_of_ = nullptr;
  uint32_t* sizes_ = nullptr;
  IdNumbering numbering_;
};

IdGroups ByHashing(Context& context, const int64_t* ids, int64_t count) {
  const int64_t shards =
      std::clamp<int64_t>(count / kIdsPerShard, 1, std::min(Threads(), kMostShards));
  std::array<Shard, kMostShards> shard;
  for (int64_t i = 0; i < shards; ++i) shard[i].Reserve(context, count);
  ParallelTasks(shards, [&](int64_t i) { shard[i].Collect(ids, count, i, shards); });
  std::array<int64_t, kMostShards + 1> first_group{};
  std::array<int64_t, kMostShards + 1> first_member{};
  for (int64_t i = 0; i < shards; ++i) {
    first_group[i + 1] = first_group[i] + shard[i].count_of_groups;
    first_member[i + 1] = first_member[i] + shard[i].members;
  }
  const Groups groups(context, count);
  ParallelTasks(shards,
                [&](int64_t i) { shard[i].Write(groups, first_group[i], first_member[i]); });
  groups.offsets[first_group[shards]] = count;
  return groups.Done(first_group[shards]);
}

// Each part owns some blocks of rows and adds to them in order, so the number of parts cannot
// change a result.
template <class T>
void AddOwnRows(uint64_t part, uint64_t parts, const int64_t* ids, int64_t count, int64_t width,
                const T* values, T* table) {
  using Sum = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                          std::type_identity<T>>::type;
  const int shift = width < 16 ? 6 : 0;  // so that parts rarely share a cache line
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t hash = static_cast<uint32_t>(ids[i] >> shift) * 0x9e3779b9U;
    if (hash * parts >> 32 != part) continue;
    T* to = table + ids[i] * width;
    if constexpr (std::is_same_v<T, float>) {
      if (width >= 32) {
        simd::AddInto(values + i * width, width, to);
        continue;
      }
    }
    OARLOCK_INDEPENDENT
    for (int64_t j = 0; j < width; ++j)
      to[j] = static_cast<T>(static_cast<Sum>(to[j]) + static_cast<Sum>(values[i * width + j]));
  }
}

}  // namespace

IdGroups GroupIds(Context& context, const int64_t* ids, int64_t count) {
  const bool hash = context.on_host() && count <= INT32_MAX;
  return hash ? ByHashing(context, ids, count) : BySorting(context, ids, count);
}

int64_t NumberIdsOnHost(Context& context, const int64_t* ids, int64_t count, int64_t* distinct,
                        int64_t* places) {
  Require(count <= INT32_MAX, "a batch may hold at most ", INT32_MAX, " ids");
  IdNumbering numbering(context, count);
  numbering.Clear(count);
  for (int64_t i = 0; i < count; ++i) places[i] = numbering.Number(ids[i]);
  std::copy_n(numbering.ids(), numbering.count(), distinct);
  return numbering.count();
}

template <class T>
void ScatterAddRows(Context& context, const int64_t* ids, int64_t count, int64_t width,
                    const T* values, T* table) {
  if (context.on_host()) {
    const int64_t parts = std::clamp<int64_t>(count * width / kParallelWork, 1, Threads());
    return ParallelTasks(
        parts, [&](int64_t part) { AddOwnRows(part, parts, ids, count, width, values, table); });
  }
  const IdGroups groups = GroupIds(context, ids, count);
  context.ForEach(groups.count * width, AddGroupsToRows<T>{groups, width, values, table});
}

template void ScatterAddRows(Context&, const int64_t*, int64_t, int64_t, const float*, float*);
template void ScatterAddRows(Context&, const int64_t*, int64_t, int64_t, const double*, double*);
template void ScatterAddRows(Context&, const int64_t*, int64_t, int64_t, const int32_t*, int32_t*);
template void ScatterAddRows(Context&, const int64_t*, int64_t, int64_t, const int64_t*, int64_t*);

}  // namespace oarlock
