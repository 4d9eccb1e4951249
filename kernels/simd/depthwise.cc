// A depthwise convolution. A few neighbouring windows of one vector of channels stay in registers,
// so that each input is loaded once for all of them.
#include "kernels/nn/direct_conv.h"
#include "kernels/simd/activation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/depthwise.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

constexpr int kWindows = 8;

// The rows of the filter that lie on the image, for one row of the output.
struct Band {
  const float* x;  // under the first of them
  int64_t x_step;
  const float* taps;
  int64_t rows;
  int64_t channels, in_width, out_width, padding;
  const float* scale;
  const float* bias;
  const float* addend;
  float* y;
};

// With kInside, all the windows exist, and none touches the padding.
template <int kSize, int kStride, bool kInside>
HWY_INLINE void Windows(const Band& b, int64_t first, Chunk at) {
  const int64_t left = first * kStride - b.padding;
  Lanes sums[kWindows];
  HWY_UNROLL(8)
  for (Lanes& sum : sums) sum = 0;
  for (int64_t row = 0; row < b.rows; ++row) {
    Lanes taps[kSize];
    HWY_UNROLL(5)
    for (int i = 0; i < kSize; ++i) taps[i] = at.Load(b.taps + (row * kSize + i) * b.channels);
    const float* x = b.x + row * b.x_step;
    HWY_UNROLL(19)
    for (int column = 0; column < (kWindows - 1) * kStride + kSize; ++column) {
      if (!kInside && static_cast<uint64_t>(left + column) >= static_cast<uint64_t>(b.in_width))
        continue;
      const Lanes value = at.Load(x + (left + column) * b.channels);
      HWY_UNROLL(8)
      for (int window = 0; window < kWindows; ++window) {
        const int tap = column - window * kStride;
        if (tap >= 0 && tap < kSize) sums[window] += value * taps[tap];
      }
    }
  }
  const Lanes scale = b.scale != nullptr ? at.Load(b.scale) : Lanes(1);
  const Lanes bias = b.bias != nullptr ? at.Load(b.bias) : Lanes(0);
  HWY_UNROLL(8)
  for (int window = 0; window < kWindows; ++window) {
    if (!kInside && first + window >= b.out_width) break;
    const int64_t pixel = (first + window) * b.channels;
    Lanes value = sums[window] * scale + bias;
    if (b.addend != nullptr) value += at.Load(b.addend + pixel);
    at.Store(b.y + pixel, value);
  }
}

// The last vector of channels overlaps the one before it, rather than being partial.
template <int kSize, int kStride, bool kInside>
HWY_NOINLINE void AllChannels(const Band& given, int64_t first) {
  const Band b = given;  // a copy, which the stores cannot change
  if (b.channels < kLanes)
    return Windows<kSize, kStride, kInside>(b, first, {0, HWY_MIN(b.channels, kLanes - 1)});
  for (int64_t channel = 0; channel < b.channels; channel += kLanes)
    Windows<kSize, kStride, kInside>(b, first, {HWY_MIN(channel, b.channels - kLanes), kLanes});
}

template <int kSize, int kStride>
void Across(const Band& b, const Activation& activation) {
  constexpr int64_t kCachedValues = 4096;
  for (int64_t first = 0, done = 0; first < b.out_width; first += kWindows) {
    const int64_t end = HWY_MIN(first + kWindows, b.out_width);
    const bool inside = end == first + kWindows && first * kStride >= b.padding &&
                        (end - 1) * kStride + kSize <= b.padding + b.in_width;
    inside ? AllChannels<kSize, kStride, true>(b, first)
           : AllChannels<kSize, kStride, false>(b, first);
    const int64_t values = end * b.channels - done;
    if (activation.kind == Activation::kIdentity || (end < b.out_width && values < kCachedValues))
      continue;
    simd::Activate(activation, b.y + done, b.y + done, values);
    done += values;
  }
}

}  // namespace

void ConvolveRows(const ConvShape& s, const float* x, const float* taps,
                  const Epilogue<float>& epilogue, float* y, int64_t begin, int64_t end) {
  const auto across = s.x.size == 3 ? (s.x.stride == 1 ? Across<3, 1> : Across<3, 2>)
                                    : (s.x.stride == 1 ? Across<5, 1> : Across<5, 2>);
  const int64_t line = s.in.w * s.in.c;
  for (int64_t row = begin; row < end; ++row) {
    const int64_t top = row % s.out.h * s.y.stride - s.y.before;
    const auto taps_above = [&](int64_t limit) {
      return std::clamp<int64_t>((limit - top + s.y.dilation - 1) / s.y.dilation, 0, s.y.size);
    };
    const int64_t first = taps_above(0);
    const int64_t rows = taps_above(s.in.h) - first;
    const int64_t at = row * s.out.w * s.out.c;
    across({rows > 0 ? x + (row / s.out.h * s.in.h + top + first * s.y.dilation) * line : x,
            s.y.dilation * line, taps + first * s.x.size * s.in.c, rows, s.in.c, s.in.w, s.out.w,
            s.x.before, epilogue.scale, epilogue.bias, epilogue.From(at).addend, y + at},
           epilogue.activation);
  }
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(ConvolveRows);
void DepthwiseRows(const ConvShape& s, const float* x, const float* taps,
                   const Epilogue<float>& epilogue, float* y, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(ConvolveRows)(s, x, taps, epilogue, y, begin, end);
}

}  // namespace oarlock
#endif
