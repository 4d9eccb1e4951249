// What the bodies do for items [begin, end), on vectors and on the calling thread.
#pragma once

#include "kernels/loss/cross_entropy.h"
#include "kernels/loss/pointwise.h"

namespace oarlock::simd {

void ApplyLosses(const PointLosses<float>& body, int64_t begin, int64_t end);
void ApplyLosses(const PairwiseRankingLoss<float>& body, int64_t begin, int64_t end);

}  // namespace oarlock::simd
