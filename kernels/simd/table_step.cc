#include "kernels/sparse/table_bodies.h"
#include "kernels/sparse/table_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/table_step.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/lanes-inl.h"
#include "kernels/simd/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

using Part = TablePart<float>;

constexpr int64_t kLine = 16;  // floats

// Output rows [begin, end) of one slot.
struct Block {
  const Part* part;
  int64_t begin, end;
};

// Brings the table rows of a block into the cache, one id at a time.
class RowFetcher {
 public:
  HWY_INLINE explicit RowFetcher(const Block& block)
      : part_(*block.part), at_(part_.bags.Begin(block.begin)), end_(part_.bags.Begin(block.end)) {}

  HWY_INLINE bool Step() {
    if (at_ == end_) return false;
    const int64_t id = part_.bags.Id(at_++);
    const float* row = part_.table + (part_.Holds(id) ? id : 0) * part_.width;
    // A partial vector waits for its whole span.
    __builtin_prefetch(row + ((part_.width - 1) | (kLanes - 1)), 0, 2);
    for (int64_t column = 0; column < part_.width; column += kLine)
      __builtin_prefetch(row + column, 0, 2);
    return true;
  }

 private:
  Part part_;
  int64_t at_, end_;
};

HWY_INLINE void PrefetchWords(const int64_t* words, int64_t begin, int64_t end) {
  constexpr int64_t kMost = 256;
  if (words == nullptr) return;
  for (int64_t i = begin; i < HWY_MIN(end + 8, begin + kMost); i += 8)
    __builtin_prefetch(words + i);
}

// With kNarrow, a row fits one vector.
template <bool kNarrow>
HWY_INLINE bool Pool(const Block& block, RowFetcher next, int64_t width, float* out) {
  const Part part = *block.part;
  for (int64_t row = block.begin; row < block.end; ++row) {
    const int64_t first = part.bags.Begin(row);
    const int64_t last = part.bags.Begin(row + 1);
    for (const Chunk at : Chunks{kNarrow ? HWY_MIN(part.width, kLanes - 1) : part.width}) {
      Lanes sum = first < last ? 0 : part.empty;
      for (int64_t i = first; i < last; ++i) {
        if (at.index == 0) next.Step();
        const int64_t id = part.bags.Id(i);
        if (HWY_UNLIKELY(part.Pads(id))) continue;
        if (HWY_UNLIKELY(!part.Holds(id))) return false;
        sum += at.Load(part.table + id * part.width);
      }
      if (part.bags.pooling != Pooling::kSum && first < last)
        sum *= PoolingScale<float>(part.bags.pooling, last - first);
      at.Store(out + row * width + part.column, sum);
    }
    __builtin_prefetch(out + row * width + part.column + part.width + 2 * kLine, 1);
  }
  while (next.Step()) {
  }
  return true;
}

constexpr hn::RebindToUnsigned<Floats> kWords;

HWY_INLINE auto InShard(hn::Vec<decltype(kWords)> hashes, uint32_t shard, uint32_t shards) {
  const auto scaled =
      hn::Mul(hn::And(hashes, hn::Set(kWords, IdNumbering::kShardMask)), hn::Set(kWords, shards));
  return hn::Eq(hn::ShiftRight<IdNumbering::kShardBits>(scaled), hn::Set(kWords, shard));
}

// The ids of one shard among some of a part's.
struct Picked {
  static constexpr int64_t kMost = 1024;

  HWY_INLINE void Pick(IdLabels labels, int64_t first, int64_t begin, int64_t end, uint32_t shard) {
    size_t taken = 0;
    for (int64_t i = begin; i < end; i += kLanes) {
      const size_t left = HWY_MIN(end - i, kLanes);
      const auto all = hn::LoadN(kWords, labels.hashes + first + i, left);
      const auto own = hn::And(InShard(all, shard, labels.shards), hn::FirstN(kWords, left));
      hn::StoreU(hn::Compress(hn::Iota(kWords, i), own), kWords, places + taken);
      hn::StoreU(hn::Compress(all, own), kWords, hashes + taken);
      hn::StoreU(hn::Compress(hn::LoadN(kWords, labels.rows + first + i, left), own), kWords,
                 rows + taken);
      taken += hn::CountTrue(kWords, own);
    }
    count = static_cast<int64_t>(taken);
  }

  int64_t count;
  uint32_t places[kMost + kLanes], hashes[kMost + kLanes], rows[kMost + kLanes], numbers[kMost];
};

// Each part of the work has a short loop of its own, which keeps many misses in flight.
HWY_NOINLINE void NumberPicked(const Bags bags, Picked& picked, IdNumbering& shared,
                               const float* grad, int64_t grad_stride) {
  IdNumbering numbering = shared;  // a copy, which stores cannot alias
  const int64_t count = picked.count;
  for (int64_t i = 0; i < count; ++i) {
    numbering.Prefetch(picked.hashes[i]);
    __builtin_prefetch(grad + picked.rows[i] * grad_stride + kLanes - 1);
  }
  for (int64_t i = 0; i < count; ++i)
    picked.numbers[i] = numbering.Number(bags.Id(picked.places[i]), picked.hashes[i]);
  shared = numbering;
}

// With kPlain, a row fits one vector, and is not scaled.
template <bool kPlain>
HWY_NOINLINE void AddPicked(const GradientPart<float> part, const Picked& picked, int64_t width,
                            float* sums) {
  const int64_t stride = SumStride(width);
  for (int64_t i = 0, count = picked.count; i < count; ++i) {
    const int64_t row = picked.rows[i];
    const float scale = kPlain ? 1
                               : PoolingScale<float>(part.bags.pooling, part.bags.Begin(row + 1) -
                                                                            part.bags.Begin(row));
    float* sum = sums + picked.numbers[i] * stride;
    for (const Chunk at : Chunks{kPlain ? 1 : width}) {
      const Chunk whole{at.index, kLanes};
      const Lanes grad =
          kPlain ? hn::LoadN(Floats(), part.grad + row * part.stride, width)
                 : (at.Load(part.grad + row * part.stride) * hn::Set(Floats(), scale)).raw;
      whole.Store(sum, whole.Load(sum) + grad);
    }
  }
}

}  // namespace

// While one block is pooled, the next one's table rows are fetched, and the ids and offsets of
// those after it.
bool PoolRows(std::span<const Part> parts, int64_t begin, int64_t end, int64_t width, float* out) {
  const int64_t height = parts.size() > 1 ? 64 : 16;
  const auto after = [&](const Block& block) {
    if (block.part != &parts.back()) return Block{block.part + 1, block.begin, block.end};
    return Block{parts.data(), block.end, HWY_MIN(end, block.end + height)};
  };
  for (Block block{parts.data(), begin, HWY_MIN(end, begin + height)}; block.begin < end;) {
    const Block next = after(block);
    if (end - begin > 8) {
      const Block third = after(next);
      const Block fourth = after(third);
      const Bags& bags = third.part->bags;
      PrefetchWords(fourth.part->bags.offsets, fourth.begin, fourth.end);
      PrefetchWords(bags.ids, bags.Begin(third.begin) * bags.step,
                    bags.Begin(third.end) * bags.step);
    }
    const bool good = block.part->width < kLanes ? Pool<true>(block, RowFetcher(next), width, out)
                                                 : Pool<false>(block, RowFetcher(next), width, out);
    if (!good) return false;
    block = next;
  }
  return true;
}

void Label(const GradientPart<float>& part, IdLabels labels, int64_t* members) {
  const Bags bags = part.bags;
  const int64_t count = part.ids;
  uint32_t* rows = labels.rows + part.first;
  uint32_t* hashes = labels.hashes + part.first;
  // The lengths of bags cannot be predicted, so each writes a whole vector, which the next
  // overwrites.
  for (int64_t row = 0, end = part.rows; row < end; ++row) {
    int64_t i = bags.Begin(row);
    do {
      StoreUpTo(hn::Set(kWords, row), kWords, rows + i, count - i);
    } while (HWY_UNLIKELY((i += kLanes) < bags.Begin(row + 1)));
  }
  for (int64_t i = 0; i < count; ++i) hashes[i] = IdNumbering::Hash(bags.Id(i));
  if (labels.shards > kLanes / 2) {
    for (int64_t i = 0; i < count; ++i) ++members[IdNumbering::ShardOf(hashes[i], labels.shards)];
    return;
  }
  for (uint32_t shard = 0; shard < labels.shards; ++shard) {
    size_t found = 0;
    for (const Chunk at : Chunks{count}) {
      const auto own =
          InShard(hn::LoadN(kWords, hashes + at.index, at.count), shard, labels.shards);
      found += hn::CountTrue(kWords, hn::And(own, hn::FirstN(kWords, at.count)));
    }
    members[shard] += static_cast<int64_t>(found);
  }
}

void AddUp(std::span<const GradientPart<float>> parts, IdLabels labels, uint32_t index,
           int64_t width, SumShard& shard) {
  const int64_t stride = SumStride(width);
  shard.numbering.Clear(shard.members);
  Picked picked;
  for (const GradientPart<float>& part : parts) {
    for (int64_t begin = 0; begin < part.ids; begin += Picked::kMost) {
      picked.Pick(labels, part.first, begin, HWY_MIN(part.ids, begin + Picked::kMost), index);
      const int64_t known = shard.numbering.count();
      NumberPicked(part.bags, picked, shard.numbering, part.grad, part.stride);
      std::fill(shard.sums + known * stride, shard.sums + shard.numbering.count() * stride, 0);
      width <= kLanes&& part.bags.pooling == Pooling::kSum
          ? AddPicked<true>(part, picked, width, shard.sums)
          : AddPicked<false>(part, picked, width, shard.sums);
    }
  }
}

void CompactSums(const SumShard& shard, int64_t width, float* values) {
  const float* sums = shard.sums;
  for (int64_t row = 0, rows = shard.numbering.count(); row < rows; ++row) {
    for (const Chunk at : Chunks{width})
      at.Store(values + row * width, at.Load(sums + row * SumStride(width)));
  }
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(PoolRows);
bool PoolFloatTables(std::span<const TablePart<float>> parts, int64_t begin, int64_t end,
                     int64_t width, float* out) {
  return HWY_DYNAMIC_DISPATCH(PoolRows)(parts, begin, end, width, out);
}

HWY_EXPORT(Label);
void LabelIds(const GradientPart<float>& part, IdLabels labels, int64_t* members) {
  HWY_DYNAMIC_DISPATCH(Label)(part, labels, members);
}

HWY_EXPORT(AddUp);
void AddUpShard(std::span<const GradientPart<float>> parts, IdLabels labels, uint32_t index,
                int64_t width, SumShard& shard) {
  HWY_DYNAMIC_DISPATCH(AddUp)(parts, labels, index, width, shard);
}

HWY_EXPORT(CompactSums);
void CopySums(const SumShard& shard, int64_t width, float* values) {
  HWY_DYNAMIC_DISPATCH(CompactSums)(shard, width, values);
}

}  // namespace oarlock
#endif
