// A product that skips the zeros of A. For one panel of terms, each row of A becomes a list of its
// nonzero values; a row of C then stays in registers while the list picks rows of B's panel from
// L1.
#include <algorithm>
#include <memory>

#include "kernels/math/gemm_parts.h"
#include "kernels/math/tune.h"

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
constexpr int64_t kMostDepth = 96;
#define kDepth TUNE("SD", 64)
constexpr int64_t kMostRows = 512;
constexpr int64_t kMostListed = 1 << 17;  // values of A at a time, so that their lists stay in L2

struct Workspace {
  HWY_ALIGN float panel[kMostDepth * kWidth];
  HWY_ALIGN float sums[(kMostRows + 2) * kWidth];  // a panel of C
  HWY_ALIGN float strip[kLanes * kMostDepth];      // of a transposed A
  float values[kMostListed + kLanes];
  uint32_t offsets[kMostListed + kLanes];  // into the panel
  uint32_t starts[kMostListed / 32 + 1];   // for each panel of terms, for each row
};

void ListNonzeros(const MatrixRef& a, int64_t rows, int64_t all_terms, Workspace& w) {
  const hn::RebindToUnsigned<decltype(kFloats)> words;
  const auto first_offsets = hn::Mul(hn::Iota(words, 0), hn::Set(words, kWidth));
  size_t count = 0;
  uint32_t* start = w.starts;
  for (int64_t first = 0; first < all_terms; first += kDepth) {
    const int64_t terms = std::min(kDepth, all_terms - first);
    for (int64_t row = 0; row < rows; ++row) {
      if (a.transposed && row % kLanes == 0) {
        Pack(From(a, DataType::kFloat32, row, first), HWY_MIN(kLanes, rows - row), terms, terms,
             kMostDepth, w.strip);
      }
      const float* from = a.transposed ? w.strip + row % kLanes * kMostDepth
                                       : static_cast<const float*>(a.data) + row * a.stride + first;
      *start++ = count;
      for (int64_t term = 0; term < terms; term += kLanes) {
        const auto values = LoadUpTo(kFloats, from + term, terms - term);
        const auto kept = hn::Not(hn::Eq(values, hn::Zero(kFloats)));
        const auto offsets = hn::Add(first_offsets, hn::Set(words, term * kWidth));
        hn::StoreU(hn::Compress(values, kept), kFloats, w.values + count);
        hn::StoreU(hn::Compress(offsets, hn::RebindMask(words, kept)), words, w.offsets + count);
        count += hn::CountTrue(kFloats, kept);
      }
    }
  }
  *start = count;
}

// Rows of `columns` floats.
template <class Float>
struct Strided {
  Float* data;
  int64_t stride;
};

// Each row of `to` is that of `from` plus a row of the product.
template <int kUsed, bool kWhole>
HWY_NOINLINE void MultiplyPanel(const Workspace& w, const uint32_t* starts, int64_t rows,
                                int64_t columns, Strided<const float> from, Strided<float> to,
                                Fetcher next) {
  if constexpr (kWhole) columns = kUsed * kLanes;
  for (int64_t row = 0; row < rows; ++row, to.data += to.stride, from.data += from.stride) {
    hn::Vec<decltype(kFloats)> sums[kUsed];
    HWY_UNROLL(8)
    for (int v = 0; v < kUsed; ++v) {
      sums[v] = LoadUpTo(kFloats, from.data + v * kLanes, columns - v * kLanes);
      __builtin_prefetch(to.data + 2 * to.stride + v * kLanes, 1);
    }
    next.Step();
    for (size_t i = starts[row], end = starts[row + 1]; i < end; ++i) {
      const auto factor = hn::Set(kFloats, w.values[i]);
      const float* b = w.panel + w.offsets[i];
      HWY_UNROLL(8)
      for (int v = 0; v < kUsed; ++v)
        sums[v] = hn::MulAdd(factor, hn::Load(kFloats, b + v * kLanes), sums[v]);
    }
    HWY_UNROLL(8)
    for (int v = 0; v < kUsed; ++v)
      StoreUpTo(sums[v], kFloats, to.data + v * kLanes, columns - v * kLanes);
  }
}

// All of A is listed at once. With `turned`, C is stored transposed.
void MultiplyBlock(const GemmArgs& args, const float* bias, bool turned, Workspace& w) {
  static constexpr float kZeros[kWidth] = {};
  ListNonzeros(args.a, args.m, args.k, w);
  for (int64_t column = 0; column < args.n; column += kWidth) {
    const int64_t columns = std::min(kWidth, args.n - column);
    const bool half = columns <= kWidth / 2;
    const auto multiply = columns == kWidth ? MultiplyPanel<kVectors, true>
                          : half            ? MultiplyPanel<kVectors / 2, false>
                                            : MultiplyPanel<kVectors, false>;
    float* c = static_cast<float*>(args.c) + (turned ? column * args.c_stride : column);
    Strided<const float> from{bias != nullptr ? bias + column : kZeros, 0};
    if (args.accumulate && turned)
      Pack({c, args.c_stride, true}, args.m, columns, columns, kWidth, w.sums);
    if (args.accumulate) from = {turned ? w.sums : c, turned ? kWidth : args.c_stride};
    for (int64_t term = 0; term < args.k; term += kDepth) {
      const int64_t terms = std::min(kDepth, args.k - term);
      Pack(From(args.b, args.dtype, term, column), terms, columns, half ? kWidth / 2 : kWidth,
           kWidth, w.panel);
      const bool last = term + terms == args.k;
      const int64_t next_term = last ? 0 : term + terms;
      const int64_t next_column = last ? column + kWidth : column;
      multiply(w, w.starts + term / kDepth * args.m, args.m, columns, from,
               last && !turned ? Strided<float>{c, args.c_stride} : Strided<float>{w.sums, kWidth},
               {From(args.b, args.dtype, next_term, next_column),
                std::min(kDepth, args.k - next_term), std::min(kWidth, args.n - next_column)});
      from = {w.sums, kWidth};
    }
    if (turned) Pack({w.sums, kWidth, true}, columns, args.m, args.m, args.c_stride, c);
  }
}

}  // namespace

void SparseProduct(const GemmArgs& args, const void* bias, bool turned) {
  thread_local const auto workspace = std::make_unique_for_overwrite<Workspace>();
  const int64_t blocks = (args.m + kMostRows - 1) / kMostRows;
  const int64_t height = (args.m + blocks - 1) / blocks;
  const int64_t depth = kMostListed / height / kDepth * kDepth;
  for (int64_t row = 0; row < args.m; row += height) {
    for (int64_t term = 0; term < args.k; term += depth) {
      GemmArgs block = args;
      block.m = std::min(height, args.m - row);
      block.k = std::min(depth, args.k - term);
      block.a = From(args.a, args.dtype, row, term);
      block.b = From(args.b, args.dtype, term, 0);
      block.c = static_cast<float*>(args.c) + (turned ? row : row * args.c_stride);
      block.accumulate = term > 0;
      MultiplyBlock(block, static_cast<const float*>(bias), turned, *workspace);
    }
  }
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(SparseProduct);
void SparseLeftGemm(const GemmArgs& args, const void* bias) {
  HWY_DYNAMIC_DISPATCH(SparseProduct)(args, bias, false);
}

// C is the transpose of B^T * A^T.
void SparseRightGemm(const GemmArgs& args, const void*) {
  GemmArgs turned = args;
  std::swap(turned.m, turned.n);
  std::swap(turned.a, turned.b);
  turned.a.transposed = !turned.a.transposed;
  turned.b.transposed = !turned.b.transposed;
  HWY_DYNAMIC_DISPATCH(SparseProduct)(turned, nullptr, true);
}

}  // namespace oarlock
#endif
