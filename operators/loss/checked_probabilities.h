#pragma once

#include "framework/op/frame.h"
#include "kernels/loss/probability_range.h"

namespace oarlock {

// Fails, naming the position and value, unless the last of every `width` values is in [0, 1]. On a
// device this waits.
template <class T>
void RequireProbabilities(Frame& f, Slot slot, int64_t width = 1) {
  const int64_t count = f.numel(slot) / width;
  if (count == 0) return;
  const T* values = f.Read<T>(slot) + (width - 1);
  if (f.context().on_host() && width == 1) {
    // This loop only tells whether a value is wrong, so that it can run on vectors.
    int wrong = 0;
    for (int64_t i = 0; i < count; ++i) wrong |= 1 ^ (int{values[i] >= 0} & int{values[i] <= 1});
    if (wrong == 0) return;
  }
  auto* first = f.Scratch<int64_t>(1);
  f.Reduce(1, count, FindNonProbability<T>{values, width, count, first});
  if (const int64_t row = f.context().Download(first); row < count) {
    Fail(f.NameOf(slot), " holds ", f.context().Download(values + row * width), " at position ",
         (row + 1) * width - 1, ", which is not a probability in [0, 1]");
  }
}

}  // namespace oarlock
