// Visits the elements of a box in row-major order, with an offset into each of two strided arrays.
// Broadcasts, slices, flips and transposes are all walks.
#pragma once

#include <cstdint>

#include "framework/base/dims.h"
#include "framework/base/function_ref.h"

namespace oarlock {

// A rectangle on the last two axes of a walk.
struct WalkTile {
  struct Side {
    int64_t offset;
    int64_t row_step;
    int64_t column_step;

    int64_t At(int64_t row, int64_t column) const {
      return offset + row * row_step + column * column_step;
    }
  };

  int64_t index;  // of its first element in the walk; the rest follow on
  int64_t rows;
  int64_t columns;
  Side a;
  Side b;
};

struct Walk {
  struct Offsets {
    int64_t a = 0;
    int64_t b = 0;
  };

  // Axes of size 1 are dropped, and neighbours that are contiguous in both arrays are merged. At
  // least two axes remain.
  Walk(const Dims& box, const Dims& a_steps, const Dims& b_steps);
  // Over `box`, reading two contiguous arrays of its rank, whose sizes of 1 repeat.
  static Walk Broadcast(const Dims& box, const Dims& a_dims, const Dims& b_dims);

  OARLOCK_HD Offsets At(int64_t index) const {
    Offsets offsets;
    for (int axis = dims.rank() - 1; index > 0; --axis) {
      const int64_t position = index % dims[axis];
      index /= dims[axis];
      offsets.a += position * a[axis];
      offsets.b += position * b[axis];
    }
    return offsets;
  }

  // On the host, in parallel.
  void ForEachTile(int64_t cost, FunctionRef<void(const WalkTile&)> visit) const;

  Dims dims;
  Dims a;
  Dims b;
  int64_t count;
};

// The strides of a contiguous array, with 0 for each size of 1.
Dims RepeatingStrides(const Dims& dims);

}  // namespace oarlock
