// What the ops that read embedding tables share.
#pragma once

#include "kernels/sparse/table_step.h"
#include "operators/sparse/checked_ids.h"

namespace oarlock {

// Fails, naming the id, if one of `ids` is neither a row of the table nor the padding.
inline const int64_t* ReadTableIds(Frame& f, Slot ids, Slot table, int64_t padding) {
  return Within(Cat("table ", f.NameOf(table)), [&] {
    return ReadIds(f, ids, {0, f.dims(table)[0], std::max<int64_t>(padding, 0)});
  });
}

// Allocates and writes a SelectedRows output in which no row repeats.
template <class T>
void WriteTableGradient(Frame& f, std::span<GradientPart<T>> parts, Slot out) {
  const TableGradient<T> gradient = GroupGradients(f, parts, f.dims(out).width());
  f.Allocate(out, f.dims(out).With(0, gradient.count));
  gradient.Write(f, f.WriteRows(out), f.Write<T>(out));
  f.mutable_variable(out).Become<SelectedRows>().merged = true;
}

}  // namespace oarlock
