#include "kernels/sparse/table_bodies.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/table_step.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

using Part = TablePart<float>;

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
    if (HWY_LIKELY(part_.Holds(id))) PrefetchRow<2>(part_.table + id * part_.width, part_.width);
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
    for (const RowPiece piece : Chunks{kNarrow ? HWY_MIN(part.width, kLanes - 1) : part.width}) {
      Lanes sum = first < last ? 0 : part.empty;
      for (int64_t i = first; i < last; ++i) {
        if (piece.at.index == 0) next.Step();
        const int64_t id = part.bags.Id(i);
        if (HWY_UNLIKELY(part.Pads(id))) continue;
        if (HWY_UNLIKELY(!part.Holds(id))) return false;
        sum += piece.Load(part.table + id * part.width);
      }
      if (part.bags.pooling != Pooling::kSum && first < last)
        sum *= PoolingScale<float>(part.bags.pooling, last - first);
      piece.Store(out + row * width + part.column, sum);
    }
    __builtin_prefetch(out + row * width + part.column + part.width + 2 * kLineFloats, 1);
  }
  while (next.Step()) {
  }
  return true;
}

// Adds up one vector's columns of a run in L1. Each bag's gradient is read once.
HWY_INLINE void AddUpColumns(const TableSums::Run run, RowPiece columns,
                             const GradientPart<float> part, float* const* to) {
  constexpr hn::RebindToUnsigned<Floats> kWords;
  const Bags bags = part.bags;
  const int64_t count = run.end - run.begin;
  Lanes grads[TableSums::kRunIds], sums[TableSums::kRunIds];
  uint32_t grad_of[TableSums::kRunIds + kLanes];

  for (int64_t i = 0, row = run.first_row, found = 0; i < count; ++row) {
    const int64_t last = HWY_MIN(count, bags.Begin(row + 1) - run.begin);
    const float* from = part.grad + row * part.stride;
    __builtin_prefetch(from + columns.at.index + 4 * kLineFloats, 0, 2);  // for the next slots
    grads[found] = columns.Load(from);
    if (bags.pooling != Pooling::kSum && i < last)
      grads[found] *= PoolingScale<float>(bags.pooling, bags.Begin(row + 1) - bags.Begin(row));
    // The lengths of bags cannot be predicted, so each writes a whole vector, which the next
    // overwrites.
    int64_t at = i;
    do {
      hn::StoreU(hn::Set(kWords, found), kWords, grad_of + at);
    } while (HWY_UNLIKELY((at += kLanes) < last));
    found += i < last ? 1 : 0;
    i = last;
  }
  for (int64_t i = 0; i < run.distinct; ++i) sums[i] = 0;
  for (int64_t i = 0; i < count; ++i) {
    sums[run.numbers[i]] += grads[grad_of[i]];
    __builtin_prefetch(to[run.numbers[i]] + columns.at.index, 1);
  }
  for (int64_t i = 0; i < run.distinct; ++i) columns.Store(to[i], sums[i]);
}

// Wide rows are added up where they belong, a whole row at a time.
HWY_INLINE void AddUpRows(const TableSums::Run run, int64_t width, const GradientPart<float> part,
                          float* const* to) {
  const Bags bags = part.bags;
  for (int64_t i = run.begin, row = run.first_row, met = 0; i < run.end; ++i) {
    while (bags.Begin(row + 1) <= i) ++row;
    const Lanes scale = PoolingScale<float>(bags.pooling, bags.Begin(row + 1) - bags.Begin(row));
    const float* from = part.grad + row * part.stride;
    float* sum = to[run.numbers[i - run.begin]];
    if (run.numbers[i - run.begin] == met) {
      ++met;
      for (const Chunk at : Chunks{width}) at.Store(sum, at.Load(from) * scale);
    } else {
      for (const Chunk at : Chunks{width}) at.Store(sum, at.Load(sum) + at.Load(from) * scale);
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

void AddUp(const TableSums::Run& run, int64_t width, float* const* rows) {
  if (width > 2 * kLineFloats) return AddUpRows(run, width, *run.part, rows);
  for (const Chunk columns : Chunks{width}) AddUpColumns(run, columns, *run.part, rows);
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
void AddUpRun(const TableSums::Run& run, int64_t width, float* const* rows) {
  HWY_DYNAMIC_DISPATCH(AddUp)(run, width, rows);
}

}  // namespace oarlock
#endif
