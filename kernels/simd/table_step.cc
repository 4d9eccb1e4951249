#include "kernels/sparse/table_bodies.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/table_step.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

using Part = TablePart<float>;

// Output rows in one block. While one slot of a block is pooled, the next one's rows are fetched.
constexpr int64_t kBlockRows = 32;

HWY_INLINE void Prefetch(const Part& part, int64_t begin, int64_t end) {
  constexpr int64_t kLine = 16;
  constexpr int64_t kMostIds = 256;
  const int64_t first = part.bags.Begin(begin);
  const int64_t last = HWY_MIN(part.bags.Begin(end), first + kMostIds);
  for (int64_t i = first; i < last; ++i) {
    const int64_t id = part.bags.Id(i);
    if (!part.Holds(id)) continue;
    const float* row = part.table + id * part.width;
    for (int64_t column = 0; column < part.width; column += kLine) __builtin_prefetch(row + column);
    __builtin_prefetch(row + ((part.width - 1) | (kLanes - 1)));
  }
}

HWY_INLINE bool Pool(const Part part, int64_t begin, int64_t end, int64_t width, float* out) {
  for (int64_t row = begin; row < end; ++row) {
    const int64_t first = part.bags.Begin(row);
    const int64_t last = part.bags.Begin(row + 1);
    for (const Chunk at : Chunks{part.width}) {
      Lanes sum = first < last ? 0 : part.empty;
      for (int64_t i = first; i < last; ++i) {
        const int64_t id = part.bags.Id(i);
        if (HWY_UNLIKELY(part.Pads(id))) continue;
        if (HWY_UNLIKELY(!part.Holds(id))) return false;
        sum += at.Load(part.table + id * part.width);
      }
      if (part.bags.pooling != Pooling::kSum && first < last)
        sum *= PoolingScale<float>(part.bags.pooling, last - first);
      at.Store(out + row * width + part.column, sum);
    }
  }
  return true;
}

}  // namespace

bool PoolRows(std::span<const Part> parts, int64_t begin, int64_t end, int64_t width, float* out) {
  for (int64_t row = begin; row < end; row += kBlockRows) {
    const int64_t stop = HWY_MIN(end, row + kBlockRows);
    for (size_t i = 0; i < parts.size(); ++i) {
      i + 1 < parts.size() ? Prefetch(parts[i + 1], row, stop)
                           : Prefetch(parts[0], stop, HWY_MIN(end, stop + kBlockRows));
      if (!Pool(parts[i], row, stop, width, out)) return false;
    }
  }
  return true;
}

void SumSources(const TableGradient<float>& gradient, int64_t begin, int64_t end, int64_t width,
                float* values) {
  const IdGroups groups = gradient.groups;
  const GradientSource<float>* sources = gradient.sources;
  for (int64_t group = begin; group < end; ++group) {
    for (const Chunk at : Chunks{width}) {
      Lanes sum = 0;
      for (int64_t i = groups.offsets[group]; i < groups.offsets[group + 1]; ++i) {
        const GradientSource<float> source = sources[groups.members[i]];
        sum += at.Load(source.row) * hn::Set(Floats(), source.scale);
      }
      at.Store(values + group * width, sum);
    }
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

HWY_EXPORT(SumSources);
void SumFloatSources(const TableGradient<float>& gradient, int64_t begin, int64_t end,
                     int64_t width, float* values) {
  HWY_DYNAMIC_DISPATCH(SumSources)(gradient, begin, end, width, values);
}

}  // namespace oarlock
#endif
