// For elementwise ops that take a SelectedRows as well as a dense tensor. An op that is not linear
// must see the sum of the rows that share an id.
#pragma once

#include "framework/op/frame.h"
#include "kernels/sparse/merge_rows.h"

namespace oarlock {

// Shapes `out` like `x`. If rows will be merged, the kernel finds their number.
inline void SetLikeMerged(ShapeContext& c, Slot out, Slot x, bool linear) {
  if (linear || !c.is_sparse(x)) return c.SetLike(out, x);
  c.SetSparse(out, c.dtype(x), c.dims(x).With(0, kUnknown), c.sparse(x).height);
}

template <class T>
struct InputValues {
  const T* data;
  int64_t count;
};

// The values of `x`, merged unless the op is linear. A sparse `out`, if bound, gets its row ids.
template <class T>
InputValues<T> ReadMerged(Frame& f, Slot x, Slot out, bool linear) {
  const T* values = f.Read<T>(x);
  if (!f.is_sparse(x)) [[likely]] {
    return {values, f.numel(x)};
  }
  const int64_t width = f.dims(x).width();
  const int64_t* ids = f.ReadRows(x);
  int64_t rows = f.dims(x)[0];
  if (!linear && !f.sparse(x).merged) {
    const IdGroups groups = GroupIds(f, ids, rows);
    T* merged = f.Scratch<T>(groups.count * width);
    MergeRows(f, groups, width, values, merged);
    values = merged;
    ids = groups.ids;
    rows = groups.count;
  }
  if (out) {
    f.Allocate(out, f.dims(x).With(0, rows));
    f.context().Copy(f.WriteRows(out), ids, rows);
    f.mutable_variable(out).Become<SelectedRows>().merged = !linear || f.sparse(x).merged;
  }
  return {values, rows * width};
}

}  // namespace oarlock
