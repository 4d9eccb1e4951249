// The product that skips zeros, in bfloat16. The processor multiplies pairs of neighbouring terms,
// so only a pair of zeros is skipped.

// This file alone is built for the target with those products, beside the baseline.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS                                                               \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_AVX3_DL | HWY_AVX3_SPR | HWY_AVX10_2 | \
   HWY_ALL_SVE)

#include "kernels/math/gemm_parts.h"
#include "kernels/simd/bfloat.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/sparse_bfloat.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/sparse_blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

struct BFloatPairs {
  static constexpr int kTerms = 2;
  static constexpr uint32_t kMagnitudes = 0x7fff7fff;

  static void TakeLeft(const MatrixRef& a, int64_t rows, int64_t terms, float* to) {
    simd::RoundLeftFactor(a, rows, terms, kDepth, reinterpret_cast<uint32_t*>(to));
  }
  static void TakeRight(const MatrixRef& b, int64_t terms, int64_t columns, float* to) {
    simd::RoundRightFactor(b, terms, columns, kDepth, reinterpret_cast<uint32_t*>(to));
  }
  static constexpr size_t Place(size_t word, int vector) {
    constexpr int64_t kPanel = simd::kPairPanel;
    return word * kPanel + (vector * kLanes / kPanel * kDepth * kPanel + vector * kLanes % kPanel);
  }
  static HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats sum) {
    constexpr hn::ScalableTag<hwy::bfloat16_t> kHalves;
    Floats rest = hn::Zero(kFloats);
    sum = hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(kHalves, a), hn::BitCast(kHalves, b),
                                        sum, rest);
    return hn::RearrangeToOddPlusEven(sum, rest);
  }
};

}  // namespace

void SparseBFloatProduct(const GemmArgs& args, const void* bias, bool right) {
  SparseBlocks<BFloatPairs>::Multiply(args, bias, right);
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

// Sapphire Rapids and its successors have matrix units, which oneDNN's dense product uses.
bool SparseBFloat16Pays() {
  static const bool kPays =
      (hwy::SupportedTargets() & (HWY_AVX3_ZEN4 | HWY_AVX3_SPR)) == HWY_AVX3_ZEN4;
  return kPays;
}

HWY_EXPORT(SparseBFloatProduct);
void SparseLeftBFloat16Gemm(const GemmArgs& args, const void* bias) {
  HWY_DYNAMIC_DISPATCH(SparseBFloatProduct)(args, bias, false);
}

void SparseRightBFloat16Gemm(const GemmArgs& args, const void*) {
  HWY_DYNAMIC_DISPATCH(SparseBFloatProduct)(args, nullptr, true);
}

}  // namespace oarlock
#endif
