// The sparse gradient of a WindowProduct on vectors, on the calling thread.
#pragma once

#include "kernels/sequence/window_product.h"

namespace oarlock {

int64_t CountNonZero(const float* values, int64_t count);

// Writes dx and adds to dfilter for sequences [begin, end); either may be null. `filter` and
// `dfilter` are [outputs, window].
void AddWindowGrads(const WindowProduct& product, int64_t begin, int64_t end, const float* dout,
                    const float* filter, float* dx, float* dfilter);

}  // namespace oarlock
