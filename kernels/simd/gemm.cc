// The plain CPU product. A tile of C stays in registers while a panel of B passes through.
#include <algorithm>

#include "kernels/math/gemm_parts.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/gemm.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

constexpr int kPanelVectors =
    HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;              // by register count
constexpr int64_t kPanelDepth = HWY_TARGET <= HWY_AVX3 ? 128 : 256;  // to stay in L1

// Rows of A against one panel of B, whose rows can be read in whole vectors.
template <class T>
struct Panel {
  const T* a;
  int64_t a_row, a_term;  // strides
  const T* b;
  int64_t b_term;
  T* c;
  int64_t c_row;
  int64_t terms, columns;
  T alpha;
  bool accumulate;
  const T* bias;
};

template <class T, int kRows, int kVectors>
HWY_INLINE void Tile(const Panel<T>& p, int64_t row) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  hn::Vec<decltype(d)> sums[kRows][kVectors];
  HWY_UNROLL(32)
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);
  const T* a = p.a + row * p.a_row;
  const T* b = p.b;
  for (int64_t term = 0; term < p.terms; ++term, a += p.a_term, b += p.b_term) {
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      const auto factor = hn::Set(d, a[r * p.a_row]);
      HWY_UNROLL(8)
      for (int v = 0; v < kVectors; ++v)
        sums[r][v] = hn::MulAdd(factor, hn::LoadU(d, b + v * lanes), sums[r][v]);
    }
  }
  const Panel<T> q = p;  // a copy, which the stores cannot change
  HWY_UNROLL(8)
  for (int v = 0; v < kVectors; ++v) {
    const int64_t count = v + 1 < kVectors ? lanes : q.columns - v * lanes;
    const auto bias = q.bias != nullptr ? LoadUpTo(d, q.bias + v * lanes, count) : hn::Zero(d);
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      T* c = q.c + (row + r) * q.c_row + v * lanes;
      auto value = hn::MulAdd(sums[r][v], hn::Set(d, q.alpha), bias);
      if (q.accumulate) value = hn::Add(value, LoadUpTo(d, c, count));
      StoreUpTo(value, d, c, count);
    }
  }
}

template <class T, int kVectors>
void AllRows(const Panel<T>& p, int64_t rows) {
  if constexpr (kVectors > 1) {
    const int64_t lanes = hn::Lanes(hn::ScalableTag<T>());
    if (p.columns <= (kVectors - 1) * lanes) return AllRows<T, kVectors - 1>(p, rows);
  }
  int64_t row = 0;
  for (; row + 6 <= rows; row += 6) Tile<T, 6, kVectors>(p, row);
  for (; row + 2 <= rows; row += 2) Tile<T, 2, kVectors>(p, row);
  if (row < rows) Tile<T, 1, kVectors>(p, row);
}

template <class T>
void Product(const GemmArgs& args, const T* bias) {
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  constexpr int64_t kWidth = kPanelVectors * kLanes;
  HWY_ALIGN T packed[kPanelDepth * kWidth];
  for (int64_t column = 0; column < args.n; column += kWidth) {
    for (int64_t term = 0; term < args.k; term += kPanelDepth) {
      const MatrixRef b = From(args.b, kTypeOf<T>, term, column);
      Panel<T> panel{static_cast<const T*>(From(args.a, kTypeOf<T>, 0, term).data),
                     args.a.transposed ? 1 : args.a.stride,
                     args.a.transposed ? args.a.stride : 1,
                     static_cast<const T*>(b.data),
                     b.stride,
                     static_cast<T*>(args.c) + column,
                     args.c_stride,
                     std::min(kPanelDepth, args.k - term),
                     std::min(kWidth, args.n - column),
                     static_cast<T>(args.alpha),
                     args.accumulate || term > 0,
                     bias != nullptr && term == 0 ? bias + column : nullptr};
      if (b.transposed || panel.columns % kLanes != 0 || args.m > 24) {
        panel.b = packed;
        panel.b_term = (panel.columns + kLanes - 1) / kLanes * kLanes;
        Pack(b, panel.terms, panel.columns, panel.b_term, panel.b_term, packed);
      }
      AllRows<T, kPanelVectors>(panel, args.m);
    }
  }
}

}  // namespace

void PlainProduct(const GemmArgs& args, const void* bias) {
  if (args.dtype == DataType::kFloat32) return Product(args, static_cast<const float*>(bias));
  Product(args, static_cast<const double*>(bias));
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(PlainProduct);
void HighwayGemm(const GemmArgs& args, const void* bias) {
  HWY_DYNAMIC_DISPATCH(PlainProduct)(args, bias);
}

}  // namespace oarlock
#endif
