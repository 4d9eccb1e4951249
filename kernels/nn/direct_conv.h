// Convolutions for prediction, on channels-last float images on the host. Nothing is prepared for a
// shape, so images of ever new sizes cost no more than others.
#pragma once

#include "framework/device/dnn.h"
#include "kernels/math/packed.h"

namespace oarlock {

// Each returns false, having done nothing, for a shape that it does not serve well.
bool DirectConv(Context& context, const ConvShape& s, const float* x, Weights filter,
                const Epilogue<float>& epilogue, float* y);
// From s.out to s.in.
bool DirectTransposedConv(Context& context, const ConvShape& s, const float* x, Weights filter,
                          const Epilogue<float>& epilogue, float* y);

// Rows [begin, end) of the output, counted over all images, on the calling thread. `taps` is
// [height, width, channels]. The window is 3 or 5 wide, and moves across by 1 or 2.
void DepthwiseRows(const ConvShape& s, const float* x, const float* taps,
                   const Epilogue<float>& epilogue, float* y, int64_t begin, int64_t end);

}  // namespace oarlock
