#include "kernels/sparse/table_bodies.h"
#include "kernels/sparse/table_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/table_step.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/lanes-inl.h"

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

// Lists the positions in [begin, end) whose label is `shard`.
HWY_INLINE int64_t Pick(const uint8_t* shards, int64_t begin, int64_t end, uint8_t shard,
                        uint32_t* picked) {
  const hn::RebindToUnsigned<Floats> words;
  const hn::Rebind<uint8_t, Floats> bytes;
  size_t count = 0;
  for (int64_t i = begin; i < end; i += kLanes) {
    const size_t left = HWY_MIN(end - i, kLanes);
    const auto labels = hn::PromoteTo(words, hn::LoadN(bytes, shards + i, left));
    const auto own = hn::And(hn::Eq(labels, hn::Set(words, shard)), hn::FirstN(words, left));
    hn::StoreU(hn::Compress(hn::Iota(words, i), own), words, picked + count);
    count += hn::CountTrue(words, own);
  }
  return static_cast<int64_t>(count);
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

void AddUp(std::span<const GradientPart<float>> parts, IdLabels labels, uint8_t index,
           int64_t width, SumShard& shard) {
  constexpr int64_t kBlock = 1024;
  const int64_t stride = SumStride(width);
  float* const sums = shard.sums;
  IdNumbering numbering = shard.numbering;  // a copy, which stores cannot alias
  numbering.Clear(shard.members);
  uint32_t picked[kBlock + kLanes];
  uint32_t numbers[kBlock];
  for (const GradientPart<float>& given : parts) {
    const GradientPart<float> part = given;
    const uint32_t* rows = labels.rows + part.first;
    for (int64_t begin = 0; begin < part.ids; begin += kBlock) {
      const int64_t count =
          Pick(labels.shards + part.first, begin, HWY_MIN(part.ids, begin + kBlock), index, picked);
      for (int64_t i = 0; i < count; ++i) numbering.Prefetch(part.bags.Id(picked[i]));
      const int64_t known = numbering.count();
      for (int64_t i = 0; i < count; ++i) {
        numbers[i] = numbering.Number(part.bags.Id(picked[i]));
        __builtin_prefetch(part.grad + rows[picked[i]] * part.stride + kLanes - 1, 0, 2);
        __builtin_prefetch(sums + (numbering.count() + 8) * stride, 1);
      }
      for (int64_t at = known * stride; at < numbering.count() * stride; at += kLanes)
        hn::Store(hn::Zero(Floats()), Floats(), sums + at);
      for (int64_t i = 0; i < count; ++i) {
        const int64_t row = rows[picked[i]];
        const Lanes scale = hn::Set(
            Floats(), part.bags.pooling == Pooling::kSum
                          ? 1.0F
                          : PoolingScale<float>(part.bags.pooling,
                                                part.bags.Begin(row + 1) - part.bags.Begin(row)));
        float* sum = sums + numbers[i] * stride;
        for (const Chunk at : Chunks{width}) {
          const Chunk whole{at.index, kLanes};
          whole.Store(sum, whole.Load(sum) + at.Load(part.grad + row * part.stride) * scale);
        }
      }
    }
  }
  shard.numbering = numbering;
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

HWY_EXPORT(AddUp);
void AddUpShard(std::span<const GradientPart<float>> parts, IdLabels labels, uint8_t index,
                int64_t width, SumShard& shard) {
  HWY_DYNAMIC_DISPATCH(AddUp)(parts, labels, index, width, shard);
}

HWY_EXPORT(CompactSums);
void CopySums(const SumShard& shard, int64_t width, float* values) {
  HWY_DYNAMIC_DISPATCH(CompactSums)(shard, width, values);
}

}  // namespace oarlock
#endif
