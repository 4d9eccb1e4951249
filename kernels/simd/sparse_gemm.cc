// A product that skips the zeros of A. Two rows of C stay in registers while their nonzero terms
// pick rows of B's panel from L1. Loads are what limits it, and a term that both have shares them.
#include <algorithm>
#include <bit>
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
constexpr int kVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 8 : 6;  // by registers
constexpr int64_t kWidth = kVectors * kLanes;
constexpr int64_t kDepth = 64;  // the bits of a mask
constexpr int64_t kMostRows = 512;
constexpr int64_t kMostRuns = 2048;  // of A at a time, to stay in L2

struct Workspace {
  HWY_ALIGN float panel[kDepth * kWidth];
  HWY_ALIGN float sums[(kMostRows + 4) * kWidth];  // a panel of C
  HWY_ALIGN float runs[kMostRuns][kDepth];         // for each panel of terms, for each row
  uint64_t masks[kMostRuns];                       // of their nonzero values
};

void CopyRuns(const MatrixRef& a, int64_t rows, int64_t all_terms, Workspace& w) {
  constexpr int64_t kStrip = 16;
  for (int64_t top = 0; top < rows; top += kStrip) {
    const int64_t height = std::min(kStrip, rows - top);
    for (int64_t term = 0, first = top; term < all_terms; term += kDepth, first += rows) {
      Pack(From(a, DataType::kFloat32, top, term), height, std::min(kDepth, all_terms - term),
           kDepth, kDepth, w.runs[first]);
      for (int64_t run = first; run < first + height; ++run) {
        uint64_t zeros = 0;
        HWY_UNROLL(16)
        for (int64_t i = 0; i < kDepth; i += kLanes)
          zeros |= hn::BitsFromMask(kFloats,
                                    hn::Eq(hn::Load(kFloats, w.runs[run] + i), hn::Zero(kFloats)))
                   << i;
        w.masks[run] = ~zeros;
      }
    }
  }
}

// Rows of `columns` floats.
template <class Float>
struct Strided {
  Float* data;
  int64_t stride;
};

template <int kUsed>
struct RowSums {
  HWY_INLINE RowSums(const float* from, int64_t columns) {
    HWY_UNROLL(8)
    for (int v = 0; v < kUsed; ++v)
      at[v] = LoadUpTo(kFloats, from + v * kLanes, columns - v * kLanes);
  }
  HWY_INLINE void Add(const float* panel, const float* run, uint64_t mask) {
    for (; mask != 0; mask &= mask - 1) {
      const size_t term = std::countr_zero(mask);
      const auto factor = hn::Set(kFloats, run[term]);
      HWY_UNROLL(8)
      for (int v = 0; v < kUsed; ++v)
        at[v] = hn::MulAdd(factor, hn::Load(kFloats, panel + term * kWidth + v * kLanes), at[v]);
    }
  }
  HWY_INLINE void Store(float* to, int64_t columns, int64_t stride) const {
    HWY_UNROLL(8)
    for (int v = 0; v < kUsed; ++v) {
      StoreUpTo(at[v], kFloats, to + v * kLanes, columns - v * kLanes);
      if (stride != kWidth) __builtin_prefetch(to + 4 * stride + v * kLanes, 1);
    }
  }

  hn::Vec<decltype(kFloats)> at[kUsed];
};

// Each row of `to` is that of `from` plus a row of the product. `first` is the first row's run.
template <int kUsed, bool kWhole>
HWY_NOINLINE void MultiplyPanel(const Workspace& w, int64_t first, int64_t rows, int64_t columns,
                                Strided<const float> from, Strided<float> to, Fetcher next) {
  if constexpr (kWhole) columns = kUsed * kLanes;
  for (int64_t run = first, end = first + rows; run < end;
       run += 2, to.data += 2 * to.stride, from.data += 2 * from.stride) {
    const bool paired = run + 1 < end;
    RowSums<kUsed> upper(from.data, columns);
    RowSums<kUsed> lower(from.data + (paired ? from.stride : 0), columns);
    next.Step();
    next.Step();
    const uint64_t upper_mask = w.masks[run];
    const uint64_t lower_mask = paired ? w.masks[run + 1] : 0;
    for (uint64_t both = upper_mask & lower_mask; both != 0; both &= both - 1) {
      const size_t term = std::countr_zero(both);
      const auto upper_factor = hn::Set(kFloats, w.runs[run][term]);
      const auto lower_factor = hn::Set(kFloats, w.runs[run + 1][term]);
      HWY_UNROLL(8)
      for (int v = 0; v < kUsed; ++v) {
        auto b = hn::Load(kFloats, w.panel + term * kWidth + v * kLanes);
#if HWY_ARCH_X86
        asm("" : "+v"(b.raw));  // or the compiler loads it again for the second row
#endif
        upper.at[v] = hn::MulAdd(upper_factor, b, upper.at[v]);
        lower.at[v] = hn::MulAdd(lower_factor, b, lower.at[v]);
      }
    }
    upper.Add(w.panel, w.runs[run], upper_mask & ~lower_mask);
    upper.Store(to.data, columns, to.stride);
    if (!paired) break;
    lower.Add(w.panel, w.runs[run + 1], lower_mask & ~upper_mask);
    lower.Store(to.data + to.stride, columns, to.stride);
  }
}

// All of A is copied at once. With `turned`, C is stored transposed.
void MultiplyBlock(const GemmArgs& args, const float* bias, bool turned, Workspace& w) {
  static constexpr float kZeros[kWidth] = {};
  CopyRuns(args.a, args.m, args.k, w);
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
      multiply(w, term / kDepth * args.m, args.m, columns, from,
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
  const int64_t depth = kMostRuns / height * kDepth;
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
