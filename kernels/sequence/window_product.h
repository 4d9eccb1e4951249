// Host kernels for sequence_conv with zero padding. Within a sequence, a row's window is one run of
// memory in x, cut short at the ends.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "framework/device/context.h"

namespace oarlock {

struct WindowProduct {
  std::span<const int64_t> offsets;
  int64_t start;   // of a window, from its own row
  int64_t length;  // of a window, in rows
  int64_t width;
  int64_t outputs;
  const float* x;
  MatrixRef filter;  // [length * width, outputs]

  // `count` values of x from `from` on are those of the window from `skipped` on.
  struct Run {
    int64_t from, skipped, count;
  };
  Run RunOf(int64_t sequence, int64_t row) const {
    const int64_t first = std::max(row + start, offsets[sequence]);
    const int64_t end = std::min(row + start + length, offsets[sequence + 1]);
    return first < end ? Run{first * width, (first - row - start) * width, (end - first) * width}
                       : Run{};
  }
  int64_t rows() const { return offsets.back(); }
  int64_t window() const { return length * width; }
};

// Lays out a few windows at a time, so that they never leave the cache.
void MultiplyWindows(Context& context, const WindowProduct& product, float* out);

// After max pooling, nearly all of `dout` is 0. If so, this writes the gradients that are not null
// from its other values alone, and returns true.
bool TrySparseWindowGrads(Context& context, const WindowProduct& product, const float* dout,
                          float* dx, float* dfilter);

}  // namespace oarlock
