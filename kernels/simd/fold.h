// Folds of a float matrix, on the calling thread and without scratch memory.
#pragma once

#include <cstdint>

#include "kernels/math/fold.h"

namespace oarlock::simd {

// out[i] folds row i of a contiguous matrix.
void FoldRows(Fold fold, float identity, const float* x, int64_t rows, int64_t columns, float* out);

// out[j] folds column j of a matrix whose rows are `stride` apart.
void FoldColumns(Fold fold, float identity, const float* x, int64_t rows, int64_t columns,
                 int64_t stride, float* out);

}  // namespace oarlock::simd
