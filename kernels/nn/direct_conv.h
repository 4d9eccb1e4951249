// Convolutions for prediction, on channels-last float images on the host. Nothing is prepared for a
// shape, so images of ever new sizes cost no more than others.
#pragma once

#include "framework/device/dnn.h"
#include "kernels/math/packed.h"

namespace oarlock {

// Whether each pixel of the output reads the same pixel of the input, and no other.
inline bool IsPointwise(const ConvShape& s) {
  const auto same = [](const Slide& slide) {
    return slide.size * slide.stride == 1 && slide.before == 0;
  };
  return same(s.y) && same(s.x) && s.in.h == s.out.h && s.in.w == s.out.w;
}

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

// Winograd's transforms, each to or from 16 planes that are `plane` floats apart.
// The 9 taps of one pair of channels.
void WinogradFilter(const float* taps, int64_t plane, float* to);
// Squares of 4 x 4 pixels, 2 apart, in four rows at these offsets. A plane is [squares, channels].
void WinogradInput(const float* x, std::span<const int64_t> rows, int64_t channels, int64_t squares,
                   int64_t plane, float* to);
// The upper (0) or lower (1) row of those squares' results, all but for the activation.
void WinogradOutput(const float* products, int64_t plane, int64_t channels, int64_t width, int half,
                    const Epilogue<float>& epilogue, float* y);

}  // namespace oarlock
