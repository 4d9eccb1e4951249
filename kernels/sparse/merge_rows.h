// Adds up the rows of a sparse matrix that have the same id, and whole tensors.
#pragma once

#include <cstdint>

#include "kernels/sparse/group_ids.h"

namespace oarlock {

template <class T>
struct MergeGroupRows {
  int64_t width;
  IdGroups groups;
  const int64_t* order;  // the group of each merged row; null for their own order
  const T* values;
  T* merged;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t group = order != nullptr ? order[row] : row;
    T sum = 0;
    for (int64_t i = groups.offsets[group]; i < groups.offsets[group + 1]; ++i) {
      sum += values[groups.members[i] * width + column];
    }
    merged[row * width + column] = sum;
  }
};

struct NumberGroups {
  int64_t* order;

  OARLOCK_HD void operator()(int64_t group) const { order[group] = group; }
};

// `out` may be `a`.
template <class T>
struct AddTensorPair {
  const T* a;
  const T* b;
  T* out;

  OARLOCK_HD void operator()(int64_t i) const { out[i] = a[i] + b[i]; }
};

// Row r of `merged` is the sum of the rows of `values` in group order[r], or in group r if `order`
// is null. T is float, double, int32_t or int64_t.
template <class T>
void MergeRows(Context& context, const IdGroups& groups, int64_t width, const T* values, T* merged,
               const int64_t* order = nullptr);

}  // namespace oarlock
