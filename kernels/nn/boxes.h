// The bodies of the detection ops. A box is four values: left, top, right, bottom.
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/device/body.h"

namespace oarlock {

// An item for each value of [rows, columns, shapes, 4]. Pairs are for x and then y.
template <class T>
struct PriorBoxes {
  int64_t columns, shapes;
  const T* half_sizes;  // [shapes, 2]
  T step[2], image[2];
  T offset;
  T variance[4];
  bool clip;
  T* boxes;
  T* variances;

  OARLOCK_HD void operator()(int64_t i) const {
    const int64_t axis = i % 2;
    const int64_t cell = i / 4 / shapes;
    const T center =
        (static_cast<T>(axis == 0 ? cell % columns : cell / columns) + offset) * step[axis];
    const T half = half_sizes[i / 4 % shapes * 2 + axis];
    const T edge = (i % 4 < 2 ? center - half : center + half) / image[axis];
    boxes[i] = clip ? std::min<T>(std::max<T>(edge, 0), 1) : edge;
    variances[i] = variance[i % 4];
  }
};

// An item for each box of the result, [rows, width, 4].
template <class T>
struct CodeBoxes {
  int64_t width;
  bool decode;
  bool prior_by_row;
  T pixel;  // 1 if the far edges lie inside the box, else 0
  const T* priors;
  const T* variances;  // for each prior; if null, `variance` serves all
  T variance[4];
  const T* targets;  // one for each row when encoding
  T* out;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t at = 4 * (prior_by_row ? row : column);
    const T* target = targets + 4 * (decode ? row * width + column : row);
    T* result = out + 4 * (row * width + column);
    for (int near = 0, far = 2; near < 2; ++near, ++far) {
      const T size = priors[at + far] - priors[at + near] + pixel;
      const T center = priors[at + near] + size / 2;
      const T center_unit = variances != nullptr ? variances[at + near] : variance[near];
      const T size_unit = variances != nullptr ? variances[at + far] : variance[far];
      if (decode) {
        const T middle = center_unit * target[near] * size + center;
        const T half = std::exp(size_unit * target[far]) * size / 2;
        result[near] = middle - half;
        result[far] = middle + half - pixel;
      } else {
        result[near] = ((target[far] + target[near]) / 2 - center) / size / center_unit;
        result[far] = std::log(std::fabs((target[far] - target[near] + pixel) / size)) / size_unit;
      }
    }
  }
};

// An item for each [image, anchor, cell]. Pairs are for x and then y.
template <class T>
struct YoloBoxes {
  int64_t anchors, classes;
  int64_t grid[2];
  T downsample, threshold, stretch;
  bool clip, iou_aware;
  T iou_share;
  const int64_t* anchor_sizes;  // [anchors, 2]
  const int64_t* image_sizes;   // [images, 2], the height first
  const T* x;
  T* boxes;
  T* scores;

  OARLOCK_HD static T Sigmoid(T value) { return 1 / (1 + std::exp(-value)); }

  OARLOCK_HD void operator()(int64_t i) const {
    const int64_t cells = grid[0] * grid[1];
    const int64_t cell = i % cells;
    const int64_t anchor = i / cells % anchors;
    const int64_t image = i / cells / anchors;
    const int64_t leading = iou_aware ? anchors : 0;  // channels
    const T* planes = x + image * (leading + anchors * (5 + classes)) * cells + cell;
    const T* entry = planes + (leading + anchor * (5 + classes)) * cells;
    T confidence = Sigmoid(entry[4 * cells]);
    if (iou_aware)
      confidence = std::pow(confidence, 1 - iou_share) *
                   std::pow(Sigmoid(planes[anchor * cells]), iou_share);
    const bool dropped = confidence < threshold;
    for (int axis = 0; axis < 2; ++axis) {
      const auto length = static_cast<T>(image_sizes[2 * image + 1 - axis]);
      const T unit = length / static_cast<T>(grid[axis]);
      const auto corner = static_cast<T>(axis == 0 ? cell % grid[0] : cell / grid[0]);
      const T center = (corner + Sigmoid(entry[axis * cells]) * stretch - (stretch - 1) / 2) * unit;
      const T half = std::exp(entry[(2 + axis) * cells]) *
                     static_cast<T>(anchor_sizes[2 * anchor + axis]) * unit / downsample / 2;
      boxes[4 * i + axis] = dropped ? 0 : clip ? std::max<T>(center - half, 0) : center - half;
      boxes[4 * i + 2 + axis] = dropped ? 0
                                : clip  ? std::min<T>(center + half, length - 1)
                                        : center + half;
    }
    for (int64_t c = 0; c < classes; ++c)
      scores[i * classes + c] = dropped ? 0 : confidence * Sigmoid(entry[(5 + c) * cells]);
  }
};

}  // namespace oarlock
