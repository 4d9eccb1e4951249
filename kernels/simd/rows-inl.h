// Narrow rows that lie anywhere in memory, as those of a table do.

// Highway includes this file again for each target.
#if defined(OARLOCK_KERNELS_SIMD_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_KERNELS_SIMD_ROWS_INL_H_
#undef OARLOCK_KERNELS_SIMD_ROWS_INL_H_
#else
#define OARLOCK_KERNELS_SIMD_ROWS_INL_H_
#endif

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {

inline constexpr int64_t kLineFloats = 16;

// A Chunk whose lanes are in no set order, and may repeat: enough for work on each element alone.
// It takes a short piece by its two ends, since a masked load that misses the cache holds up those
// after it, and waits for lines that it does not use.
struct RowPiece {
  HWY_INLINE RowPiece(Chunk chunk) : at(chunk) {}  // NOLINT(google-explicit-constructor)

  HWY_INLINE Lanes Load(const float* from) const {
    if (at.count == kLanes || at.count < kLanes / 4) return at.Load(from);
    if (at.count >= kLanes / 2) return LoadEnds(Floats(), from);
    return hn::ZeroExtendVector(Floats(), LoadEnds(hn::Half<Floats>(), from));
  }
  HWY_INLINE void Store(float* to, Lanes value) const {
    if (at.count == kLanes || at.count < kLanes / 4) return at.Store(to, value);
    if (at.count >= kLanes / 2) return StoreEnds(Floats(), to, value.raw);
    StoreEnds(hn::Half<Floats>(), to, hn::LowerHalf(value.raw));
  }

  Chunk at;

 private:
  template <class D>
  HWY_INLINE hn::Vec<D> LoadEnds(D d, const float* from) const {
    const hn::Half<D> half;
    return hn::Combine(d, hn::LoadU(half, from + at.index + at.count - hn::Lanes(half)),
                       hn::LoadU(half, from + at.index));
  }
  template <class D>
  HWY_INLINE void StoreEnds(D, float* to, hn::Vec<D> value) const {
    const hn::Half<D> half;
    hn::StoreU(hn::LowerHalf(half, value), half, to + at.index);
    hn::StoreU(hn::UpperHalf(half, value), half, to + at.index + at.count - hn::Lanes(half));
  }
};

// kLocality is that of __builtin_prefetch.
template <int kLocality>
HWY_INLINE void PrefetchRow(const float* row, int64_t width) {
  __builtin_prefetch(row, 0, kLocality);
  for (int64_t i = width - 1; i > 0; i -= kLineFloats) __builtin_prefetch(row + i, 0, kLocality);
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
