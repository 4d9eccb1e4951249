// Finds a batch's distinct ids, and where each occurs. On a device, every scatter that adds goes
// through this, so that it needs no float atomics and gives the same bits on every run.
#pragma once

#include <cstdint>

#include "framework/device/context.h"

namespace oarlock {

// All in scratch memory. Group g has id ids[g] and the positions [offsets[g], offsets[g + 1]) of
// `members`, in ascending order. The order of the groups is repeatable, but not sorted.
struct IdGroups {
  int64_t count = 0;
  const int64_t* ids = nullptr;
  const int64_t* offsets = nullptr;
  const int64_t* members = nullptr;
};

// On a device this waits for the count.
IdGroups GroupIds(Context& context, const int64_t* ids, int64_t count);

// Lists the distinct ids in order of first appearance, and gives each id's place in that list.
// Returns its length.
int64_t NumberIdsOnHost(Context& context, const int64_t* ids, int64_t count, int64_t* distinct,
                        int64_t* places);

// table[ids[i], :] += values[i, :] for i in [0, count). The ids must be in range. T is float,
// double, int32_t or int64_t.
template <class T>
void ScatterAddRows(Context& context, const int64_t* ids, int64_t count, int64_t width,
                    const T* values, T* table);

}  // namespace oarlock
