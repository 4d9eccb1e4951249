// The portable parts of convolution. Rows and columns are those of a stack of planes.
#pragma once

#include <cstdint>

#include "framework/device/body.h"
#include "kernels/nn/window.h"

namespace oarlock {

// Where patch matrices keep the value under each tap of each window.
struct Patches {
  // As [image, channel, tap, window] for a convolution, or as [image, window, channel, tap].
  bool window_major = false;

  OARLOCK_HD int64_t Index(const ConvShape& s, int64_t image, int64_t channel, int64_t tap,
                           int64_t window) const {
    const int64_t taps = s.y.size * s.x.size;
    const int64_t windows = s.out.h * s.out.w;
    return window_major ? ((image * windows + window) * s.in.c + channel) * taps + tap
                        : ((image * s.in.c + channel) * taps + tap) * windows + window;
  }
};

// Rows are [image, channel, tap, output row].
template <class T>
struct UnfoldPatches {
  int64_t width;
  ConvShape s;
  Patches order;
  const T* x;
  T* patches;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const auto [image, channel, tap, out_y] =
        Images{0, s.in.c, s.y.size * s.x.size, s.out.h}.At(row);
    const int64_t in_y = Under(s.y, out_y, tap / s.x.size);
    const int64_t in_x = Under(s.x, column, tap % s.x.size);
    patches[order.Index(s, image, channel, tap, out_y * width + column)] =
        Inside(in_y, s.in.h) && Inside(in_x, s.in.w) ? x[s.in.Index(image, channel, in_y, in_x)]
                                                     : 0;
  }
};

// Calls visit(tap, out_y, out_x) for each window over an input position.
template <class Visit>
OARLOCK_HD void ForWindowsOver(const ConvShape& s, int64_t in_y, int64_t in_x, const Visit& visit) {
  for (int64_t tap_y = 0; tap_y < s.y.size; ++tap_y) {
    const int64_t out_y = WindowOver(s.y, in_y, tap_y, s.out.h);
    for (int64_t tap_x = 0; out_y >= 0 && tap_x < s.x.size; ++tap_x) {
      const int64_t out_x = WindowOver(s.x, in_x, tap_x, s.out.w);
      if (out_x >= 0) visit(tap_y * s.x.size + tap_x, out_y, out_x);
    }
  }
}

// Each input position gathers its own sum, so no two items write one place.
template <class T>
struct FoldPatches {
  int64_t width;
  ConvShape s;
  Patches order;
  const T* patches;
  T* x;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const Images::Position at = RowAt(s.in, row);
    T total = 0;
    ForWindowsOver(s, at.y, column, [&](int64_t tap, int64_t out_y, int64_t out_x) {
      total += patches[order.Index(s, at.n, at.c, tap, out_y * s.out.w + out_x)];
    });
    x[s.in.Index(at.n, at.c, at.y, column)] = total;
  }
};

// In a depthwise convolution, each group has one input channel.
template <class T>
struct Depthwise {
  int64_t width;
  ConvShape s;
  const T* x;
  const T* filter;
  T* y;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const Images::Position at = RowAt(s.out, row);
    const int64_t source = at.c / (s.out.c / s.groups);
    T total = 0;
    for (int64_t tap_y = 0; tap_y < s.y.size; ++tap_y) {
      const int64_t in_y = Under(s.y, at.y, tap_y);
      for (int64_t tap_x = 0; Inside(in_y, s.in.h) && tap_x < s.x.size; ++tap_x) {
        const int64_t in_x = Under(s.x, column, tap_x);
        if (!Inside(in_x, s.in.w)) continue;
        total += x[s.in.Index(at.n, source, in_y, in_x)] *
                 filter[(at.c * s.y.size + tap_y) * s.x.size + tap_x];
      }
    }
    y[s.out.Index(at.n, at.c, at.y, column)] = total;
  }
};

template <class T>
struct DepthwiseDataGrad {
  int64_t width;
  ConvShape s;
  const T* filter;
  const T* dy;
  T* dx;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const Images::Position at = RowAt(s.in, row);
    const int64_t fan = s.out.c / s.groups;
    T total = 0;
    ForWindowsOver(s, at.y, column, [&](int64_t tap, int64_t out_y, int64_t out_x) {
      for (int64_t c = at.c * fan; c < (at.c + 1) * fan; ++c) {
        total += dy[s.out.Index(at.n, c, out_y, out_x)] * filter[c * s.filter_width() + tap];
      }
    });
    dx[s.in.Index(at.n, at.c, at.y, column)] = total;
  }
};

// A weight's segment has a term for each output row of each image.
template <class T>
struct DepthwiseFilterGrad : Summing<T> {
  ConvShape s;
  const T* x;
  const T* dy;
  T* dfilter;

  OARLOCK_HD int64_t Length(int64_t) const { return s.out.n * s.out.h; }
  OARLOCK_HD T Load(int64_t weight, int64_t j) const {
    const int64_t channel = weight / (s.y.size * s.x.size);
    const int64_t source = channel / (s.out.c / s.groups);
    const int64_t image = j / s.out.h;
    const int64_t out_y = j % s.out.h;
    const int64_t in_y = Under(s.y, out_y, weight / s.x.size % s.y.size);
    T total = 0;
    for (int64_t out_x = 0; Inside(in_y, s.in.h) && out_x < s.out.w; ++out_x) {
      const int64_t in_x = Under(s.x, out_x, weight % s.x.size);
      if (!Inside(in_x, s.in.w)) continue;
      total +=
          x[s.in.Index(image, source, in_y, in_x)] * dy[s.out.Index(image, channel, out_y, out_x)];
    }
    return total;
  }
  OARLOCK_HD void Store(int64_t weight, T total) const { dfilter[weight] = total; }
};

}  // namespace oarlock
