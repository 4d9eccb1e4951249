// The rows of a SelectedRows that an op has made may lie outside its height, as a table's gradient
// does for a padding id above the table. So whoever indexes memory by them checks them here.
#pragma once

#include "framework/op/frame.h"
#include "kernels/sparse/id_range.h"

namespace oarlock {

// The row ids of `sparse`. Fails, naming the id, unless each is a row of `dense`.
inline const int64_t* ReadRowsWithin(Frame& f, Slot sparse, Slot dense) {
  const int64_t* ids = f.ReadRows(sparse);
  const int64_t height = f.dims(dense)[0];
  if (const auto position = FirstIdOutside(f, ids, f.dims(sparse)[0], {0, height})) [[unlikely]] {
    Fail(f.NameOf(sparse), " holds row ", f.context().Download(ids + *position), " at position ",
         *position, ", but ", f.NameOf(dense), " has ", height, " rows");
  }
  return ids;
}

}  // namespace oarlock
