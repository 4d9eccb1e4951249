#pragma once

#include "kernels/math/binary.h"

namespace oarlock::simd {

// One tile of a broadcast, on the calling thread. Its column steps are 0 or 1.
void ApplyBinary(Binary op, const WalkTile& tile, const float* x, const float* y, float* out);

inline void AddInto(const float* values, int64_t count, float* sums) {
  ApplyBinary(Binary::kAdd, {0, 1, count, {0, 0, 1}, {0, 0, 1}}, sums, values, sums);
}

}  // namespace oarlock::simd
