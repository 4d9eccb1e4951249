// Nearest and bilinear resizing of images, in either layout. Weights are float32, as in Paddle.
#pragma once

#include <cstdint>

#include "framework/device/context.h"
#include "framework/device/dnn.h"
#include "kernels/tensor/runs.h"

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
  // Of a row's first column.
  OARLOCK_HD Images::Position At(int64_t row) const {
    const bool last = images.channels_last;
    const int64_t inner = last ? images.w : images.h;
    const int64_t middle = last ? images.h : images.c;
    const int64_t i = row % inner;
    const int64_t j = row / inner % middle;
    return {row / inner / middle, last ? 0 : j, last ? j : i, last ? i : 0};
  }
};

template <class T>
struct ResizeImages : ImageMatrix {
  Images in;
  bool blends;
  const Blend* down;
  const Blend* across;
  const T* x;
  T* y;

  OARLOCK_HD void Run(int64_t row, int64_t first, int64_t last) const {
    const Images::Position at = At(row);
    const Blend v = down[at.y];
    const T* top = x + in.Index(at.n, at.c, v.low, 0);
    const T* bottom = x + in.Index(at.n, at.c, v.high, 0);
    T* to = y + row * width;
    const auto blend = [&](int64_t left, int64_t right, float share) {
      return static_cast<T>(
          top[left] * (1 - v.high_share) * (1 - share) + bottom[left] * v.high_share * (1 - share) +
          top[right] * (1 - v.high_share) * share + bottom[right] * v.high_share * share);
    };
    const Blend h = across[at.x];
    if (in.channels_last && blends) {
      OARLOCK_INDEPENDENT
      for (int64_t i = first; i < last; ++i)
        to[i] = blend(h.low * width + i, h.high * width + i, h.high_share);
    } else if (in.channels_last) {
      OARLOCK_INDEPENDENT
      for (int64_t i = first; i < last; ++i) to[i] = top[h.low * width + i];
    } else if (blends) {
      for (int64_t i = first; i < last; ++i)
        to[i] = blend(across[i].low, across[i].high, across[i].high_share);
    } else {
      for (int64_t i = first; i < last; ++i) to[i] = top[across[i].low];
    }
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

  OARLOCK_HD void Run(int64_t row, int64_t first, int64_t last) const {
    const Images::Position at = At(row);
    T* to = dx + row * width;
    for (int64_t i = first; i < last; ++i) to[i] = 0;
    for (int64_t y = down.first[at.y]; down.Reads(y, at.y); ++y) {
      const float share = down.blends[y].ShareOf(at.y);
      const T* from = dy + out.Index(at.n, at.c, y, 0);
      if (out.channels_last) {
        for (int64_t x = across.first[at.x]; across.Reads(x, at.x); ++x) {
          const float along = across.blends[x].ShareOf(at.x);
          OARLOCK_INDEPENDENT
          for (int64_t i = first; i < last; ++i) to[i] += from[x * width + i] * share * along;
        }
        continue;
      }
      for (int64_t x = across.first[first]; across.Reads(x, last - 1); ++x) {
        const auto [low, high, along] = across.blends[x];
        if (low >= first) to[low] += from[x] * share * (1 - along);
        if (high > low && high < last) to[high] += from[x] * share * along;
      }
    }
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
  ForEachRun(context, pass.out.numel(),
             ResizeImages<T>{ImageMatrix::Of(pass.out), pass.in(), pass.down.blends,
                             BlendsOf(context, pass.down, pass.out.h),
                             BlendsOf(context, pass.across, pass.out.w), x, y},
             pass.down.blends ? 4 : 1);
}

template <class T>
void ResizeGrad(Context& context, const ResizePass& pass, const T* dy, T* dx) {
  ForEachRun(context, pass.in().numel(),
             GatherResized<T>{ImageMatrix::Of(pass.in()), pass.out,
                              ReadersOf(context, pass.down, pass.out.h),
                              ReadersOf(context, pass.across, pass.out.w), dy, dx},
             8);
}

}  // namespace oarlock
