// Pieces of a product, and the kernels that compute one piece on one thread.
#pragma once

#include "framework/device/context.h"

namespace oarlock {

// The part of a matrix that starts at (row, column), counted after transposing.
inline MatrixRef From(MatrixRef matrix, DataType dtype, int64_t row, int64_t column) {
  const int64_t at =
      matrix.transposed ? column * matrix.stride + row : row * matrix.stride + column;
  matrix.data = static_cast<const char*>(matrix.data) + at * SizeOf(dtype);
  return matrix;
}

// One matrix, with no size 0.
void HighwayGemm(const GemmArgs& args, const void* bias);
void OneDnnGemm(const GemmArgs& args, const float* bias);

// Rounds float32 factors to bfloat16. Alpha must be 1.
void BFloat16Gemm(const GemmArgs& args, const void* bias);

// These skip the zeros of A or of B; so a NaN or an infinity in the other factor may not reach C.
// float32, with alpha 1 and without accumulating. The second takes no bias.
void SparseLeftGemm(const GemmArgs& args, const void* bias);
void SparseRightGemm(const GemmArgs& args, const void*);
// The same with factors rounded to bfloat16, for processors on which that beats BFloat16Gemm.
bool SparseBFloat16Pays();
void SparseLeftBFloat16Gemm(const GemmArgs& args, const void* bias);
void SparseRightBFloat16Gemm(const GemmArgs& args, const void*);

// Calls part(begin, end) on each thread's share of `size`, cut at multiples of `grain`. `cost` is
// that of one grain, as for ParallelFor.
template <class Part>
void ShareGrains(int64_t size, int64_t grain, int64_t cost, const Part& part) {
  ParallelFor((size + grain - 1) / grain, cost, [&](int64_t begin, int64_t end) {
    part(begin * grain, std::min(size, end * grain));
  });
}

using OneThreadGemm = void (*)(const GemmArgs& args, const void* bias);

// What threads divide between them. Each reads all of B, or all of A, or writes all of a C.
enum class Split : uint8_t { kRows, kColumns, kTerms };
Split SplitFor(int64_t m, int64_t n, int64_t k);

// One matrix on the host, on as many threads as pay.
void ShareProduct(Context& context, OneThreadGemm kernel, const GemmArgs& args, const void* bias);

// Starts each row of C from the bias, for devices and for sums of no terms.
template <class T>
struct StartProduct {
  int64_t width;
  int64_t stride;
  bool accumulate;
  const T* bias;
  T* c;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    T& value = c[row * stride + column];
    value = (accumulate ? value : 0) + (bias != nullptr ? bias[column] : 0);
  }
};

}  // namespace oarlock
