// Rounds float matrices to bfloat16, laid out as the processor's products take them: two
// neighbouring terms in each word. Both pad the terms with zeros to 2 * `pairs`.
#pragma once

#include "framework/device/device.h"

namespace oarlock::simd {

// oneDNN's layout BA16a64b2a has panels of this many columns, and 16 pairs in a block.
inline constexpr int64_t kPairPanel = 64;

// A [rows, terms] becomes [rows, pairs].
void RoundLeftFactor(const MatrixRef& a, int64_t rows, int64_t terms, int64_t pairs, uint32_t* to);
// B [terms, columns] becomes panels [pairs, kPairPanel].
void RoundRightFactor(const MatrixRef& b, int64_t terms, int64_t columns, int64_t pairs,
                      uint32_t* to);

}  // namespace oarlock::simd
