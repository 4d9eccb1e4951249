// From rows to the sequences that hold them.
#pragma once

#include <cstdint>

#include "framework/device/context.h"

namespace oarlock {

struct MarkSegments {
  const int64_t* offsets;
  int64_t* segment_of;

  OARLOCK_HD void operator()(int64_t segment) const {
    for (int64_t row = offsets[segment]; row < offsets[segment + 1]; ++row)
      segment_of[row] = segment;
  }
};

// For each of `rows` rows, which of the `count` segments holds it. In scratch memory.
inline const int64_t* SegmentOfRows(Context& context, const int64_t* offsets, int64_t count,
                                    int64_t rows) {
  auto* segment_of = context.Scratch<int64_t>(rows);
  context.ForEach(count, MarkSegments{offsets, segment_of}, 1 + rows / (count + 1));
  return segment_of;
}

}  // namespace oarlock
