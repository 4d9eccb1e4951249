// Indexing ops see a tensor as rows, and these bodies turn their indices into row numbers. MoveRows
// and ScatterAddRows do the rest.
#pragma once

#include <cstdint>

#include "framework/base/dims.h"
#include "framework/device/context.h"
#include "kernels/sparse/group_ids.h"

namespace oarlock {

// Rows of [outer, size, inner], for `width` indices that serve every outer position.
struct RowsOfSharedIndices {
  int64_t width;
  int64_t size;
  const int64_t* indices;
  int64_t* rows;

  OARLOCK_HD void operator()(int64_t outer, int64_t j) const {
    rows[outer * width + j] = outer * size + indices[j];
  }
};

// Elements of [outer, size, inner], for indices of dims [outer, k, inner].
struct ElementsOfOwnIndices {
  int64_t width;  // k * inner
  AxisView view;
  const int64_t* indices;
  int64_t* elements;

  OARLOCK_HD void operator()(int64_t outer, int64_t j) const {
    const int64_t i = outer * width + j;
    elements[i] =
        (outer * view.size + indices[i]) * view.inner + (view.inner == 1 ? 0 : j % view.inner);
  }
};

// Each tuple of coordinates within `dims` as one number, or -1 if it is out of range.
struct RowsOfCoordinates {
  Dims dims;
  const int64_t* coordinates;
  int64_t* rows;

  OARLOCK_HD void operator()(int64_t i) const {
    int64_t row = 0;
    for (int axis = 0; axis < dims.rank() && row >= 0; ++axis) {
      const int64_t at = coordinates[i * dims.rank() + axis];
      row = at >= 0 && at < dims[axis] ? row * dims[axis] + at : -1;
    }
    rows[i] = row;
  }
};

// The reverse.
struct CoordinatesOfRows {
  Dims dims;
  const int64_t* rows;
  int64_t* coordinates;

  OARLOCK_HD void operator()(int64_t i) const {
    int64_t rest = rows[i];
    for (int axis = dims.rank() - 1; axis > 0; --axis) {
      const int64_t size = dims[axis];
      const int64_t above = rest / size;
      coordinates[i * dims.rank() + axis] = rest - above * size;
      rest = above;
    }
    coordinates[i * dims.rank()] = rest;
  }
};

// Of the positions that hold one id, the last.
struct LastOfGroups {
  IdGroups groups;
  int64_t* last;

  OARLOCK_HD void operator()(int64_t group) const {
    last[group] = groups.members[groups.offsets[group + 1] - 1];
  }
};

struct ListTruePositions {
  const bool* mask;
  const int64_t* before;  // how many are true before each position
  int64_t* positions;

  OARLOCK_HD void operator()(int64_t i) const {
    if (mask[i]) positions[before[i]] = i;
  }
};

// out[i] is x[i] or y[i]. A null side gives zeros.
template <class T>
struct ChooseElements {
  const bool* condition;
  const T* x;
  const T* y;
  T* out;

  OARLOCK_HD void operator()(int64_t i) const {
    const T yes = x != nullptr ? x[i] : 0;
    const T no = y != nullptr ? y[i] : 0;
    const auto keep = static_cast<T>(-static_cast<int64_t>(condition[i]));  // no branch to guess
    out[i] = (yes & keep) | (no & ~keep);
  }
};

// Copies the rows whose id is `wanted`.
template <class T>
struct CopyRowsWithId {
  int64_t width;
  int64_t wanted;
  const int64_t* ids;
  const T* from;
  T* to;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    if (ids[row] == wanted) to[row * width + column] = from[row * width + column];
  }
};

// Sets one element in each row of zeros, unless the id is out of range.
template <class T>
struct MarkHotColumns {
  int64_t depth;
  const int64_t* ids;
  T* out;
  T one;

  OARLOCK_HD void operator()(int64_t row) const {
    if (ids[row] >= 0 && ids[row] < depth) out[row * depth + ids[row]] = one;
  }
};

struct IndexInShard {
  int64_t shard_size;
  int64_t shard;
  int64_t elsewhere;
  const int64_t* ids;
  int64_t* out;

  OARLOCK_HD void operator()(int64_t i) const {
    out[i] = ids[i] / shard_size == shard ? ids[i] % shard_size : elsewhere;
  }
};

}  // namespace oarlock
