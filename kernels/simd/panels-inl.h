// Copies of parts of a matrix, laid out for the product kernels.

// Highway includes this file again for each target.
#if defined(OARLOCK_KERNELS_SIMD_PANELS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_KERNELS_SIMD_PANELS_INL_H_
#undef OARLOCK_KERNELS_SIMD_PANELS_INL_H_
#else
#define OARLOCK_KERNELS_SIMD_PANELS_INL_H_
#endif

#include <hwy/highway.h>

#include "framework/device/device.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// `count` may be more than a vector holds, or negative.
template <class D>
HWY_INLINE hn::Vec<D> LoadUpTo(D d, const hn::TFromD<D>* from, int64_t count) {
  if (HWY_LIKELY(count >= static_cast<int64_t>(hn::Lanes(d)))) return hn::LoadU(d, from);
  return count > 0 ? hn::LoadN(d, from, count) : hn::Zero(d);
}

template <class D>
HWY_INLINE void StoreUpTo(hn::Vec<D> value, D d, hn::TFromD<D>* to, int64_t count) {
  if (HWY_LIKELY(count >= static_cast<int64_t>(hn::Lanes(d)))) return hn::StoreU(value, d, to);
  if (count > 0) hn::StoreN(value, d, to, count);
}

// Calls take(i, vector) with row i of the square at the corner of a matrix of which [rows, columns]
// are left. Columns past the end are zeros.
template <class T, class Take>
HWY_INLINE void ReadSquare(const T* from, int64_t stride, bool transposed, int64_t rows,
                           int64_t columns, const Take& take) {
  const hn::ScalableTag<T> d;
  constexpr int kSide = hn::MaxLanes(d);
  if (!transposed) {
    for (int64_t i = 0; i < HWY_MIN(rows, kSide); ++i)
      take(i, LoadUpTo(d, from + i * stride, columns));
    return;
  }
  hn::Vec<decltype(d)> v[kSide];
  HWY_UNROLL(16)
  for (int i = 0; i < kSide; ++i) v[i] = LoadUpTo(d, from + i * stride, i < columns ? rows : 0);
  // Each round is a perfect shuffle of the whole square.
  HWY_UNROLL(4)
  for (int round = 1; round < kSide; round *= 2) {
    hn::Vec<decltype(d)> next[kSide];
    HWY_UNROLL(8)
    for (int i = 0; i < kSide / 2; ++i) {
      next[2 * i] = hn::InterleaveWholeLower(d, v[i], v[i + kSide / 2]);
      next[2 * i + 1] = hn::InterleaveWholeUpper(d, v[i], v[i + kSide / 2]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kSide; ++i) v[i] = next[i];
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kSide; ++i) {
    if (i < rows) take(i, v[i]);
  }
}

// Copies [rows, columns] of a matrix into rows `stride` apart, each padded with zeros to `width`.
template <class T>
HWY_NOINLINE void Pack(const MatrixRef& matrix, int64_t rows, int64_t columns, int64_t width,
                       int64_t stride, T* HWY_RESTRICT packed) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kSide = hn::MaxLanes(d);
  const MatrixRef m = matrix;
  for (int64_t row = 0; row < rows; row += kSide) {
    for (int64_t column = 0; column < width; column += kSide) {
      const T* from = static_cast<const T*>(m.data) +
                      (m.transposed ? column * m.stride + row : row * m.stride + column);
      ReadSquare(from, m.stride, m.transposed, rows - row, columns - column,
                 [&](int64_t i, auto vector) HWY_ATTR {
                   StoreUpTo(vector, d, packed + (row + i) * stride + column, width - column);
                 });
    }
  }
}

// Brings the next panel of B towards this core, a few lines at a time. It may come from another
// core.
class Fetcher {
 public:
  Fetcher() = default;
  Fetcher(const MatrixRef& b, int64_t terms, int64_t columns)
      : run_(static_cast<const float*>(b.data)),
        stride_(b.stride),
        length_(b.transposed ? terms : columns),
        runs_(b.transposed ? columns : terms) {}

  HWY_INLINE void Step() {
    constexpr int64_t kLine = 16;
    if (runs_ <= 0 || length_ <= 0) return;
    for (int i = 0; i < 4; ++i, at_ += kLine) __builtin_prefetch(run_ + at_, 0, 2);
    if (at_ < length_) return;
    __builtin_prefetch(run_ + length_ - 1, 0, 2);
    at_ = 0;
    run_ += stride_;
    --runs_;
  }

 private:
  const float* run_ = nullptr;
  int64_t stride_ = 0, length_ = 0, runs_ = 0;
  int64_t at_ = 0;
};

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
