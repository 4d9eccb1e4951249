// A product that skips the zeros of A. Two rows of C stay in registers while their nonzero words
// pick rows of B's panel from L1. Loads are what limits it, and a word that both have shares them.

// Highway includes this file again for each target.
#if defined(OARLOCK_KERNELS_SIMD_SPARSE_BLOCKS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_KERNELS_SIMD_SPARSE_BLOCKS_INL_H_
#undef OARLOCK_KERNELS_SIMD_SPARSE_BLOCKS_INL_H_
#else
#define OARLOCK_KERNELS_SIMD_SPARSE_BLOCKS_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <memory>

#include "kernels/math/gemm_parts.h"
#include "kernels/simd/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
inline constexpr int kVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 8 : 6;  // by registers
inline constexpr int64_t kWidth = kVectors * kLanes;                                 // of a panel
inline constexpr int64_t kDepth = 64;  // its words: the bits of a mask
using Floats = hn::Vec<decltype(kFloats)>;

template <class Float>
struct Strided {
  Float* data;
  int64_t stride;
};

// Part of a row of C, in registers.
template <int kUsed>
struct RowSums {
  HWY_INLINE RowSums(const float* from, int64_t columns) {
    HWY_UNROLL(8)
    for (int v = 0; v < kUsed; ++v)
      at[v] = LoadUpTo(kFloats, from + v * kLanes, columns - v * kLanes);
  }
  // The row that is `ahead` floats on, if that is not 0, will be stored soon.
  HWY_INLINE void Store(float* to, int64_t columns, int64_t ahead) const {
    HWY_UNROLL(8)
    for (int v = 0; v < kUsed; ++v) {
      StoreUpTo(at[v], kFloats, to + v * kLanes, columns - v * kLanes);
      if (ahead != 0) __builtin_prefetch(to + ahead + v * kLanes, 1);
    }
  }

  Floats at[kUsed];
};

// `Words` says how terms lie in 32-bit words, which are moved as floats:
//   kTerms, kMagnitudes              the terms in a word, and its bits that are not signs
//   TakeLeft(a, rows, terms, to)     writes rows of kDepth words
//   TakeRight(b, terms, columns, to) writes a panel, whose vectors are at Place(word, vector)
//   MulAdd(a, b, sum)
template <class Words>
class SparseBlocks {
 public:
  // With `right`, it skips the zeros of B: C is then the transpose of B^T * A^T.
  static void Multiply(GemmArgs args, const void* bias, bool right) {
    thread_local const auto blocks = std::make_unique_for_overwrite<SparseBlocks>();
    if (right) {
      std::swap(args.m, args.n);
      std::swap(args.a, args.b);
      args.a.transposed = !args.a.transposed;
      args.b.transposed = !args.b.transposed;
    }
    const int64_t count = (args.m + kMostRows - 1) / kMostRows;
    const int64_t height = (args.m + count - 1) / count;
    const int64_t depth = kMostRuns / height * kTerms;
    for (int64_t row = 0; row < args.m; row += height) {
      for (int64_t term = 0; term < args.k; term += depth) {
        GemmArgs block = args;
        block.m = std::min(height, args.m - row);
        block.k = std::min(depth, args.k - term);
        block.a = From(args.a, args.dtype, row, term);
        block.b = From(args.b, args.dtype, term, 0);
        block.c = static_cast<float*>(args.c) + (right ? row : row * args.c_stride);
        block.accumulate = term > 0;
        blocks->MultiplyBlock(block, static_cast<const float*>(bias), right);
      }
    }
  }

 private:
  static constexpr int64_t kMostRows = 512;
  static constexpr int64_t kMostRuns = 2048;  // of A at a time, to stay in L2
  static constexpr int64_t kTerms = kDepth * Words::kTerms;

  void TakeLeft(const MatrixRef& a, int64_t rows, int64_t all_terms) {
    constexpr int64_t kStrip = 16;
    constexpr hn::RebindToUnsigned<decltype(kFloats)> kBits;
    for (int64_t top = 0; top < rows; top += kStrip) {
      const int64_t height = std::min(kStrip, rows - top);
      for (int64_t term = 0, first = top; term < all_terms; term += kTerms, first += rows) {
        Words::TakeLeft(From(a, DataType::kFloat32, top, term), height,
                        std::min(kTerms, all_terms - term), runs_[first]);
        for (int64_t run = first; run < first + height; ++run) {
          uint64_t zeros = 0;
          HWY_UNROLL(16)
          for (int64_t i = 0; i < kDepth; i += kLanes) {
            const auto sizes = hn::And(hn::BitCast(kBits, hn::Load(kFloats, runs_[run] + i)),
                                       hn::Set(kBits, Words::kMagnitudes));
            zeros |= hn::BitsFromMask(kBits, hn::Eq(sizes, hn::Zero(kBits))) << i;
          }
          masks_[run] = ~zeros;
        }
      }
    }
  }

  template <int kUsed>
  HWY_INLINE void AddTerms(int64_t run, uint64_t mask, RowSums<kUsed>& sums) const {
    for (; mask != 0; mask &= mask - 1) {
      const size_t term = std::countr_zero(mask);
      const auto factor = hn::Set(kFloats, runs_[run][term]);
      HWY_UNROLL(8)
      for (int v = 0; v < kUsed; ++v)
        sums.at[v] =
            Words::MulAdd(factor, hn::Load(kFloats, panel_ + Words::Place(term, v)), sums.at[v]);
    }
  }

  template <int kUsed, bool kWhole>
  HWY_NOINLINE void MultiplyPanel(int64_t first, int64_t rows, int64_t columns,
                                  Strided<const float> from, Strided<float> to,
                                  Fetcher next) const {
    if constexpr (kWhole) columns = kUsed * kLanes;
    const int64_t ahead = to.stride != kWidth ? 4 * to.stride : 0;
    for (int64_t run = first, end = first + rows; run < end;
         run += 2, to.data += 2 * to.stride, from.data += 2 * from.stride) {
      const bool paired = run + 1 < end;
      RowSums<kUsed> upper(from.data, columns);
      RowSums<kUsed> lower(from.data + (paired ? from.stride : 0), columns);
      for (int i = 0; i < 2 * Words::kTerms; ++i) next.Step();
      const uint64_t upper_mask = masks_[run];
      const uint64_t lower_mask = paired ? masks_[run + 1] : 0;
      for (uint64_t both = upper_mask & lower_mask; both != 0; both &= both - 1) {
        const size_t term = std::countr_zero(both);
        const auto upper_factor = hn::Set(kFloats, runs_[run][term]);
        const auto lower_factor = hn::Set(kFloats, runs_[run + 1][term]);
        HWY_UNROLL(8)
        for (int v = 0; v < kUsed; ++v) {
          auto b = hn::Load(kFloats, panel_ + Words::Place(term, v));
#if HWY_ARCH_X86
          asm("" : "+v"(b.raw));  // or the compiler loads it again for the second row
#endif
          upper.at[v] = Words::MulAdd(upper_factor, b, upper.at[v]);
          lower.at[v] = Words::MulAdd(lower_factor, b, lower.at[v]);
        }
      }
      AddTerms(run, upper_mask & ~lower_mask, upper);
      upper.Store(to.data, columns, ahead);
      if (!paired) break;
      AddTerms(run + 1, lower_mask & ~upper_mask, lower);
      lower.Store(to.data + to.stride, columns, ahead);
    }
  }

  // With `turned`, C is stored transposed.
  void MultiplyBlock(const GemmArgs& args, const float* bias, bool turned) {
    static constexpr float kZeros[kWidth] = {};
    TakeLeft(args.a, args.m, args.k);
    for (int64_t column = 0; column < args.n; column += kWidth) {
      const int64_t columns = std::min(kWidth, args.n - column);
      const auto multiply = columns == kWidth ? &SparseBlocks::MultiplyPanel<kVectors, true>
                            : columns <= kWidth / 2
                                ? &SparseBlocks::MultiplyPanel<kVectors / 2, false>
                                : &SparseBlocks::MultiplyPanel<kVectors, false>;
      float* c = static_cast<float*>(args.c) + (turned ? column * args.c_stride : column);
      Strided<const float> from{bias != nullptr ? bias + column : kZeros, 0};
      if (args.accumulate && turned)
        Pack({c, args.c_stride, true}, args.m, columns, columns, kWidth, sums_);
      if (args.accumulate) from = {turned ? sums_ : c, turned ? kWidth : args.c_stride};
      for (int64_t term = 0; term < args.k; term += kTerms) {
        const int64_t terms = std::min(kTerms, args.k - term);
        Words::TakeRight(From(args.b, args.dtype, term, column), terms, columns, panel_);
        const bool last = term + terms == args.k;
        const int64_t next_term = last ? 0 : term + terms;
        const int64_t next_column = last ? column + kWidth : column;
        (this->*multiply)(
            term / kTerms * args.m, args.m, columns, from,
            last && !turned ? Strided<float>{c, args.c_stride} : Strided<float>{sums_, kWidth},
            {From(args.b, args.dtype, next_term, next_column), std::min(kTerms, args.k - next_term),
             std::min(kWidth, args.n - next_column)});
        from = {sums_, kWidth};
      }
      if (turned) Pack({sums_, kWidth, true}, columns, args.m, args.m, args.c_stride, c);
    }
  }

  HWY_ALIGN float panel_[kDepth * std::max<int64_t>(kWidth, 64)];  // the least that rounding writes
  HWY_ALIGN float runs_[kMostRuns][kDepth];         // for each panel of terms, for each row
  uint64_t masks_[kMostRuns];                       // of their nonzero words
  HWY_ALIGN float sums_[(kMostRows + 4) * kWidth];  // a panel of C
};

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
