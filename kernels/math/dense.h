// A fully connected layer, y = f(x * w + bias), and its gradient. On the host each thread takes its
// own rows through every stage while they are in cache.
#pragma once

#include "kernels/math/activation.h"
#include "kernels/math/gemm.h"

namespace oarlock {

template <class T>
struct DenseLayer {
  int64_t rows;
  int64_t inputs;
  int64_t outputs;
  const T* x;
  MatrixRef w;            // [inputs, outputs]
  Activation activation;  // whose gradient needs no x

  // Whether to skip the zeros of x and of the gradient where they are many, as they are behind a
  // relu. A NaN or an infinity that only such zeros multiply is then lost.
  bool skips_zeros = false;

  // `bias` may be null.
  void Forward(Context& context, const T* bias, T* y) const;
  // Any of dx, dw and dbias may be null.
  void Backward(Context& context, const T* y, const T* dy, T* dx, T* dw, T* dbias) const;
};

}  // namespace oarlock
