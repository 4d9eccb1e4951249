// Nearest and bilinear resizing of images, in either layout. Weights are float32, as in Paddle.
#pragma once

#include <cstdint>

#include "framework/device/context.h"
#include "framework/device/dnn.h"

namespace oarlock {

// Where output positions fall in the input, along one axis.
struct ResizeAxis {
  int64_t size;           // of the input
  float ratio;            // input positions for each output position
  float nudge = 0;        // 0.5 rounds to the nearest position
  bool centered = false;  // positions are the centres of pixels
  bool blends = false;
};

// An output position blends two input positions. Neither falls as the output position rises.
struct Blend {
  int64_t low, high;
  float high_share;

  OARLOCK_HD float ShareOf(int64_t at) const {
    return (at == low ? 1 - high_share : 0) + (at == high ? high_share : 0);
  }
};

struct FindBlends {
  ResizeAxis axis;
  Blend* blends;

  OARLOCK_HD void operator()(int64_t i) const {
    const double exact = axis.centered
                             ? axis.ratio * (static_cast<double>(i) + 0.5) - 0.5
                             : static_cast<double>(axis.ratio * static_cast<float>(i)) + axis.nudge;
    const double at = std::min(std::max(exact, 0.0), static_cast<double>(axis.size - 1));
    const auto low = static_cast<int64_t>(at);
    const bool two = axis.blends && low + 1 < axis.size;
    blends[i] = {low, two ? low + 1 : low,
                 two ? static_cast<float>(at) - static_cast<float>(low) : 0};
  }
};

// Images as a matrix whose columns are the innermost axis of their memory.
struct ImageMatrix {
  int64_t width;
  Images images;

  static ImageMatrix Of(const Images& images) {
    return {images.channels_last ? images.c : images.w, images};
  }
  OARLOCK_HD Images::Position At(int64_t row, int64_t column) const {
    const bool last = images.channels_last;
    const int64_t inner = last ? images.w : images.h;
    const int64_t middle = last ? images.h : images.c;
    const int64_t i = row % inner;
    const int64_t j = row / inner % middle;
    return {row / inner / middle, last ? column : j, last ? j : i, last ? i : column};
  }
};

template <class T>
struct ResizeNearest : ImageMatrix {
  Images in;
  const Blend* down;
  const Blend* across;
  const T* x;
  T* y;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const Images::Position at = At(row, column);
    y[row * width + column] = x[in.Index(at.n, at.c, down[at.y].low, across[at.x].low)];
  }
};

// With channels last, a row is a pixel, and copying it needs no look-up for each value.
template <class T>
struct ResizeNearestPixels : ResizeNearest<T> {
  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const Images::Position at = this->At(row, 0);
    const T* pixel =
        this->x + this->in.Index(at.n, 0, this->down[at.y].low, this->across[at.x].low);
    this->y[row * this->width + column] = pixel[column];
  }
};

template <class T>
struct ResizeBilinear : ResizeNearest<T> {
  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const Images::Position at = this->At(row, column);
    const Blend v = this->down[at.y];
    const Blend h = this->across[at.x];
    const auto get = [&](int64_t y, int64_t x) {
      return this->x[this->in.Index(at.n, at.c, y, x)];
    };
    this->y[row * this->width + column] =
        static_cast<T>(get(v.low, h.low) * (1 - v.high_share) * (1 - h.high_share) +
                       get(v.high, h.low) * v.high_share * (1 - h.high_share) +
                       get(v.low, h.high) * (1 - v.high_share) * h.high_share +
                       get(v.high, h.high) * v.high_share * h.high_share);
  }
};

// Finds, for each input position along one axis, the first output position that may blend it.
struct Readers {
  const Blend* blends;
  int64_t count;
  int64_t* first;

  OARLOCK_HD void operator()(int64_t at) const {
    int64_t begin = 0;
    for (int64_t end = count; begin < end;) {
      const int64_t middle = (begin + end) / 2;
      blends[middle].high < at ? begin = middle + 1 : end = middle;
    }
    first[at] = begin;
  }
  OARLOCK_HD bool Reads(int64_t output, int64_t at) const {
    return output < count && blends[output].low <= at;
  }
};

template <class T>
struct GatherResized : ImageMatrix {
  Images out;
  Readers down, across;
  const T* dy;
  T* dx;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const Images::Position at = At(row, column);
    T total = 0;
    for (int64_t y = down.first[at.y]; down.Reads(y, at.y); ++y) {
      for (int64_t x = across.first[at.x]; across.Reads(x, at.x); ++x) {
        total += dy[out.Index(at.n, at.c, y, x)] * down.blends[y].ShareOf(at.y) *
                 across.blends[x].ShareOf(at.x);
      }
    }
    dx[row * width + column] = total;
  }
};

inline const Blend* BlendsOf(Context& context, const ResizeAxis& axis, int64_t outputs) {
  auto* blends = context.Scratch<Blend>(outputs);
  context.ForEach(outputs, FindBlends{axis, blends});
  return blends;
}

inline Readers ReadersOf(Context& context, const ResizeAxis& axis, int64_t outputs) {
  const Readers readers{BlendsOf(context, axis, outputs), outputs,
                        context.Scratch<int64_t>(axis.size)};
  context.ForEach(axis.size, readers, 20);
  return readers;
}

struct ResizePass {
  Images out;
  ResizeAxis down, across;

  Images in() const { return {out.n, out.c, down.size, across.size, out.channels_last}; }
};

template <class T>
void Resize(Context& context, const ResizePass& pass, const T* x, T* y) {
  const ResizeNearest<T> nearest{ImageMatrix::Of(pass.out),
                                 pass.in(),
                                 BlendsOf(context, pass.down, pass.out.h),
                                 BlendsOf(context, pass.across, pass.out.w),
                                 x,
                                 y};
  if (pass.down.blends) return context.ForEach(pass.out.numel(), ResizeBilinear<T>{nearest}, 16);
  if (!pass.out.channels_last) return context.ForEach(pass.out.numel(), nearest);
  context.ForEach(pass.out.numel(), ResizeNearestPixels<T>{nearest}, 1);
}

template <class T>
void ResizeGrad(Context& context, const ResizePass& pass, const T* dy, T* dx) {
  context.ForEach(pass.in().numel(),
                  GatherResized<T>{ImageMatrix::Of(pass.in()), pass.out,
                                   ReadersOf(context, pass.down, pass.out.h),
                                   ReadersOf(context, pass.across, pass.out.w), dy, dx},
                  30);
}

}  // namespace oarlock
