// Winograd's F(2 x 2, 3 x 3): four outputs from 16 products rather than 36. Its transforms only add
// and halve, so it is as accurate as the direct sum.
#include "kernels/nn/direct_conv.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/winograd.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

struct Four {
  Lanes at[4];
};

HWY_INLINE Four Spread(Lanes a, Lanes b, Lanes c, Lanes d) { return {a - c, b + c, c - b, b - d}; }

}  // namespace

void SpreadSquares(const float* x, std::span<const int64_t> rows, int64_t channels, int64_t squares,
                   int64_t plane, float* to) {
  const std::array offsets{rows[0], rows[1], rows[2], rows[3]};
  for (const Chunk at : Chunks{channels}) {
    const auto column = [&](int64_t i) HWY_ATTR {
      const float* top = x + i * channels;
      return Spread(at.Load(top + offsets[0]), at.Load(top + offsets[1]), at.Load(top + offsets[2]),
                    at.Load(top + offsets[3]));
    };
    Four first = column(0);
    Four second = column(1);
    for (int64_t square = 0; square < squares; ++square) {
      const Four third = column(2 * square + 2);
      const Four fourth = column(2 * square + 3);
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) {
        const Four row = Spread(first.at[i], second.at[i], third.at[i], fourth.at[i]);
        HWY_UNROLL(4)
        for (int j = 0; j < 4; ++j)
          at.Store(to + (4 * i + j) * plane + square * channels, row.at[j]);
      }
      first = third;
      second = fourth;
    }
  }
}

void GatherSquares(const float* products, int64_t plane, int64_t channels, int64_t width, int half,
                   const Epilogue<float>& given, float* y) {
  const Epilogue<float> e = given;  // a copy, which the stores cannot change
  const Lanes sign = half == 0 ? 1 : -1;
  for (const Chunk at : Chunks{channels}) {
    const Lanes scale = e.scale != nullptr ? at.Load(e.scale) : Lanes(1);
    const Lanes bias = e.bias != nullptr ? at.Load(e.bias) : Lanes(0);
    const auto put = [&](int64_t pixel, Lanes sum) HWY_ATTR {
      const Lanes value = sum * scale + bias;
      at.Store(y + pixel * channels,
               e.addend != nullptr ? value + at.Load(e.addend + pixel * channels) : value);
    };
    for (int64_t pixel = 0; pixel < width; pixel += 2) {
      const float* m = products + 4 * half * plane + pixel / 2 * channels;
      Four sums;
      HWY_UNROLL(4)
      for (int j = 0; j < 4; ++j)
        sums.at[j] = at.Load(m + j * plane) +
                     sign * (at.Load(m + (4 + j) * plane) + at.Load(m + (8 + j) * plane));
      put(pixel, sums.at[0] + sums.at[1] + sums.at[2]);
      if (pixel + 1 < width) put(pixel + 1, sums.at[1] - sums.at[2] - sums.at[3]);
    }
  }
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(SpreadSquares);
void WinogradInput(const float* x, std::span<const int64_t> rows, int64_t channels, int64_t squares,
                   int64_t plane, float* to) {
  HWY_DYNAMIC_DISPATCH(SpreadSquares)(x, rows, channels, squares, plane, to);
}

HWY_EXPORT(GatherSquares);
void WinogradOutput(const float* products, int64_t plane, int64_t channels, int64_t width, int half,
                    const Epilogue<float>& epilogue, float* y) {
  HWY_DYNAMIC_DISPATCH(GatherSquares)(products, plane, channels, width, half, epilogue, y);
}

void WinogradFilter(const float* taps, int64_t plane, float* to) {
  const auto spread = [](float a, float b, float c) {
    return std::array{a, (a + b + c) / 2, (a - b + c) / 2, c};
  };
  const std::array rows{spread(taps[0], taps[1], taps[2]), spread(taps[3], taps[4], taps[5]),
                        spread(taps[6], taps[7], taps[8])};
  for (int j = 0; j < 4; ++j) {
    const std::array column = spread(rows[0][j], rows[1][j], rows[2][j]);
    for (int i = 0; i < 4; ++i) to[(4 * i + j) * plane] = column[i];
  }
}

}  // namespace oarlock
#endif
