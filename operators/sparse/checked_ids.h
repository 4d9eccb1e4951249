#pragma once

#include "framework/op/frame.h"
#include "kernels/sparse/id_range.h"

namespace oarlock {

// The values of an int64 input. One that is out of range fails, naming the variable, its position
// and its value.
inline const int64_t* ReadIds(Frame& f, Slot slot, IdRange range) {
  const auto* ids = f.Read<int64_t>(slot);
  if (const auto position = FirstIdOutside(f, ids, f.numel(slot), range)) [[unlikely]] {
    Fail(f.NameOf(slot), " holds ", f.context().Download(ids + *position), " at position ",
         *position, ", which is outside [", range.low, ", ", range.high, ')');
  }
  return ids;
}

}  // namespace oarlock
