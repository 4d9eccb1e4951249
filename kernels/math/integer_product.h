#pragma once

#include "framework/device/device.h"

namespace oarlock {

// A batch of integer products, which no library offers. Sums wrap around.
template <class T>
struct IntegerProduct {
  GemmArgs args;

  OARLOCK_HD static uint64_t At(const MatrixRef& m, int64_t matrix, int64_t row, int64_t column) {
    const int64_t at = m.transposed ? column * m.stride + row : row * m.stride + column;
    return static_cast<const T*>(m.data)[matrix * m.batch_stride + at];
  }
  OARLOCK_HD void operator()(int64_t i) const {
    const int64_t matrix = i / (args.m * args.n);
    uint64_t sum = 0;
    for (int64_t term = 0; term < args.k; ++term) {
      sum += At(args.a, matrix, i / args.n % args.m, term) * At(args.b, matrix, term, i % args.n);
    }
    static_cast<T*>(args.c)[i] = static_cast<T>(sum);
  }
};

}  // namespace oarlock
