// Matrix products on any tier: the device's library, oneDNN, or Highway for small and plain ones.
#pragma once

#include "framework/device/context.h"
#include "framework/device/device.h"

namespace oarlock {

// float32 or float64. Any size may be 0. Inside parallel work it runs on the calling thread and
// takes no scratch memory. Register the op .With(Library::kOneDnn) to get oneDNN's products.
// `bias` has n values, which are added to every row. Where B has an owner, it is taken for
// weights: their shape will come again and, in prediction, a packed copy is kept.
void Gemm(Context& context, const GemmArgs& args, const void* bias = nullptr);

// Whether a product with weights, or for their gradient, rounds its factors to bfloat16.
bool Rounds(const Context& context, const GemmArgs& args);

// Gemm for the gradient of weights: A is transposed, and only k follows the batch.
void WeightGradient(Context& context, const GemmArgs& args);

// Rows [begin, end) of one product.
GemmArgs RowsOf(GemmArgs args, int64_t begin, int64_t end);

// A contiguous row-major matrix of `columns` columns as stored, and the same transposed.
inline MatrixRef Matrix(const void* data, int64_t columns) { return {data, columns}; }
inline MatrixRef Transposed(const void* data, int64_t columns) { return {data, columns, true}; }

// c[m, n] = a[m, k] * b[k, n], or that added to c.
template <class T>
void Gemm(Context& context, int64_t m, int64_t n, int64_t k, MatrixRef a, MatrixRef b, T* c,
          bool accumulate = false) {
  Gemm(context, {.dtype = kTypeOf<T>,
                 .m = m,
                 .n = n,
                 .k = k,
                 .a = a,
                 .b = b,
                 .c = c,
                 .c_stride = n,
                 .accumulate = accumulate});
}

}  // namespace oarlock
