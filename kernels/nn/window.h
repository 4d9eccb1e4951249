// The arithmetic of a window that slides along one axis.
#pragma once

#include <cstdint>

#include "framework/device/dnn.h"

namespace oarlock {

// The input position under `tap` of window `window`. It is out of range in the padding.
OARLOCK_HD inline int64_t Under(const Slide& slide, int64_t window, int64_t tap) {
  return window * slide.stride + tap * slide.dilation - slide.before;
}

// Which of `windows` windows has `tap` over input position `at`; -1 if none has.
OARLOCK_HD inline int64_t WindowOver(const Slide& slide, int64_t at, int64_t tap, int64_t windows) {
  const int64_t start = at + slide.before - tap * slide.dilation;
  if (start < 0 || start >= windows * slide.stride) return -1;
  if (slide.stride == 1) return start;
  return start % slide.stride == 0 ? start / slide.stride : -1;
}

OARLOCK_HD inline bool Inside(int64_t at, int64_t size) {
  return static_cast<uint64_t>(at) < static_cast<uint64_t>(size);
}

// The start of a row, counting through all the planes of all the images.
OARLOCK_HD inline Images::Position RowAt(const Images& images, int64_t row) {
  return {row / images.h / images.c, row / images.h % images.c, row % images.h, 0};
}

// How far the last window reaches past the input; negative if it stops short.
inline int64_t Overhang(const Slide& slide, int64_t size, int64_t windows) {
  return Under(slide, windows - 1, slide.size - 1) + 1 - size;
}

// Whether padding both ends with `slide.before` gives just these windows.
inline bool PadsEvenly(const Slide& slide, int64_t size, int64_t windows) {
  const int64_t spare = slide.before - Overhang(slide, size, windows);
  return spare >= 0 && spare < slide.stride;
}

// oneDNN and cuDNN count in 32 bits, and take no empty tensor.
inline bool FitsDnn(const Images& images) {
  return images.numel() > 0 && images.numel() <= INT32_MAX / 4;
}

}  // namespace oarlock
