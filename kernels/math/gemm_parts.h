// Pieces of a product, and the kernels that compute one piece on one thread.
#pragma once

#include "framework/device/device.h"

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

// float32, with alpha 1 and without accumulating.
void SparseHighwayGemm(const GemmArgs& args, const void* bias);

// Into a contiguous matrix, on the calling thread.
void CopyFloatMatrix(const MatrixRef& from, int64_t rows, int64_t columns, float* to);

// Gemm for the host, skipping the zeros of A; so a NaN or an infinity in B may not reach C.
void SparseGemm(const GemmArgs& args, const void* bias);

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
