// The product that skips zeros, in float32.
#include "kernels/math/gemm_parts.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/sparse_gemm.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/sparse_blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

struct SingleFloats {
  static constexpr int kTerms = 1;
  static constexpr uint32_t kMagnitudes = 0x7fffffff;

  static void TakeLeft(const MatrixRef& a, int64_t rows, int64_t terms, float* to) {
    Pack(a, rows, terms, kDepth, kDepth, to);
  }
  static void TakeRight(const MatrixRef& b, int64_t terms, int64_t columns, float* to) {
    Pack(b, terms, columns, columns <= kWidth / 2 ? kWidth / 2 : kWidth, kWidth, to);
  }
  static constexpr size_t Place(size_t word, int vector) { return word * kWidth + vector * kLanes; }
  static HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats sum) { return hn::MulAdd(a, b, sum); }
};

}  // namespace

void SparseProduct(const GemmArgs& args, const void* bias, bool right) {
  SparseBlocks<SingleFloats>::Multiply(args, bias, right);
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(SparseProduct);
void SparseLeftGemm(const GemmArgs& args, const void* bias) {
  HWY_DYNAMIC_DISPATCH(SparseProduct)(args, bias, false);
}

void SparseRightGemm(const GemmArgs& args, const void*) {
  HWY_DYNAMIC_DISPATCH(SparseProduct)(args, nullptr, true);
}

}  // namespace oarlock
#endif
