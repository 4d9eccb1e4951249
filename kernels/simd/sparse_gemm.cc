// A product that skips the zeros of A. For one panel of terms, each row of A becomes a list of its
// nonzero values; a row of C then stays in registers while the list picks rows of B's panel from
// L1.
#include <algorithm>
#include <memory>

#include "kernels/math/gemm_parts.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/sparse_gemm.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr int kVectors = 8;  // as many sums as keep the multipliers busy
constexpr int64_t kWidth = kVectors * kLanes;
constexpr int64_t kDepth = kLanes == 16 ? 64 : 96;
constexpr int64_t kRows = 256;

struct Workspace {
  HWY_ALIGN float panel[kDepth * kWidth];
  HWY_ALIGN float strip[kLanes * kDepth];  // of a transposed A
  float values[kRows * kDepth + kLanes];
  uint32_t offsets[kRows * kDepth + kLanes];  // into the panel
  uint32_t starts[kRows + 1];
};

void ListNonzeros(const MatrixRef& a, int64_t rows, int64_t terms, Workspace& w) {
  const hn::RebindToUnsigned<decltype(kFloats)> words;
  const auto first_offsets = hn::Mul(hn::Iota(words, 0), hn::Set(words, kWidth));
  size_t count = 0;
  for (int64_t row = 0; row < rows; ++row) {
    if (a.transposed && row % kLanes == 0) {
      Pack(From(a, DataType::kFloat32, row, 0), HWY_MIN(kLanes, rows - row), terms, terms, kDepth,
           w.strip);
    }
    const float* from = a.transposed ? w.strip + row % kLanes * kDepth
                                     : static_cast<const float*>(a.data) + row * a.stride;
    w.starts[row] = count;
    for (int64_t term = 0; term < terms; term += kLanes) {
      const auto values = LoadUpTo(kFloats, from + term, terms - term);
      const auto kept = hn::Not(hn::Eq(values, hn::Zero(kFloats)));
      const auto offsets = hn::Add(first_offsets, hn::Set(words, term * kWidth));
      hn::StoreU(hn::Compress(values, kept), kFloats, w.values + count);
      hn::StoreU(hn::Compress(offsets, hn::RebindMask(words, kept)), words, w.offsets + count);
      count += hn::CountTrue(kFloats, kept);
    }
  }
  w.starts[rows] = count;
}

// Brings the next panel of B towards this core, a few lines at a time. It may come from another
// core.
class Fetcher {
 public:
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
    at_ = 0;
    run_ += stride_;
    --runs_;
  }

 private:
  const float* run_;
  int64_t stride_, length_, runs_;
  int64_t at_ = 0;
};

// Each row of C starts from the matching row of `start`, which has the stride `start_stride`.
template <int kUsed, bool kWhole>
HWY_NOINLINE void MultiplyPanel(const Workspace& w, int64_t rows, int64_t columns,
                                const float* start, int64_t start_stride, float* c, int64_t stride,
                                Fetcher next) {
  if constexpr (kWhole) columns = kUsed * kLanes;
  for (int64_t row = 0; row < rows; ++row, c += stride, start += start_stride) {
    hn::Vec<decltype(kFloats)> sums[kUsed];
    HWY_UNROLL(8)
    for (int v = 0; v < kUsed; ++v) {
      sums[v] = LoadUpTo(kFloats, start + v * kLanes, columns - v * kLanes);
      __builtin_prefetch(c + 2 * stride + v * kLanes, 1);
    }
    next.Step();
    for (size_t i = w.starts[row], end = w.starts[row + 1]; i < end; ++i) {
      const auto factor = hn::Set(kFloats, w.values[i]);
      const float* b = w.panel + w.offsets[i];
      HWY_UNROLL(8)
      for (int v = 0; v < kUsed; ++v)
        sums[v] = hn::MulAdd(factor, hn::Load(kFloats, b + v * kLanes), sums[v]);
    }
    HWY_UNROLL(8)
    for (int v = 0; v < kUsed; ++v)
      StoreUpTo(sums[v], kFloats, c + v * kLanes, columns - v * kLanes);
  }
}

}  // namespace

void SparseProduct(const GemmArgs& args, const void* bias) {
  static constexpr float kZeros[kWidth] = {};
  thread_local const auto workspace = std::make_unique<Workspace>();
  Workspace& w = *workspace;
  for (int64_t row = 0; row < args.m; row += kRows) {
    const int64_t rows = std::min(kRows, args.m - row);
    for (int64_t term = 0; term < args.k; term += kDepth) {
      const int64_t terms = std::min(kDepth, args.k - term);
      ListNonzeros(From(args.a, args.dtype, row, term), rows, terms, w);
      for (int64_t column = 0; column < args.n; column += kWidth) {
        const int64_t columns = std::min(kWidth, args.n - column);
        const bool half = columns <= kWidth / 2;
        Pack(From(args.b, args.dtype, term, column), terms, columns, half ? kWidth / 2 : kWidth,
             kWidth, w.panel);
        float* c = static_cast<float*>(args.c) + row * args.c_stride + column;
        const float* start = term > 0          ? c
                             : bias != nullptr ? static_cast<const float*>(bias) + column
                                               : kZeros;
        const auto multiply = columns == kWidth ? MultiplyPanel<kVectors, true>
                              : half            ? MultiplyPanel<kVectors / 2, false>
                                                : MultiplyPanel<kVectors, false>;
        const int64_t next_column = column + kWidth < args.n ? column + kWidth : 0;
        const int64_t next_term = next_column > 0 ? term : term + terms;
        multiply(w, rows, columns, start, term > 0 ? args.c_stride : 0, c, args.c_stride,
                 {From(args.b, args.dtype, next_term, next_column),
                  std::min(kDepth, args.k - next_term), std::min(kWidth, args.n - next_column)});
      }
    }
  }
}

void CopyMatrix(const MatrixRef& from, int64_t rows, int64_t columns, float* to) {
  Pack(from, rows, columns, columns, columns, to);
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(SparseProduct);
void SparseHighwayGemm(const GemmArgs& args, const void* bias) {
  HWY_DYNAMIC_DISPATCH(SparseProduct)(args, bias);
}

HWY_EXPORT(CopyMatrix);
void CopyFloatMatrix(const MatrixRef& from, int64_t rows, int64_t columns, float* to) {
  HWY_DYNAMIC_DISPATCH(CopyMatrix)(from, rows, columns, to);
}

}  // namespace oarlock
#endif
