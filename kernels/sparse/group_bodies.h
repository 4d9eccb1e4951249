// Grouping by sorting, as devices do it, and sums over groups.
#pragma once

#include "kernels/sparse/group_ids.h"

namespace oarlock {

struct NumberIds {
  const int64_t* ids;
  int64_t* keys;
  int64_t* members;

  OARLOCK_HD void operator()(int64_t i) const {
    keys[i] = ids[i];
    members[i] = i;
  }
};

// Sorted keys fall into runs. Position `count` stands for the end of the last.
struct SortedRuns {
  const int64_t* keys;
  int64_t count;

  OARLOCK_HD bool StartsAt(int64_t i) const {
    return i == 0 || i == count || keys[i] != keys[i - 1];
  }
};

struct MarkRuns {
  SortedRuns runs;
  int64_t* marks;

  OARLOCK_HD void operator()(int64_t i) const { marks[i] = runs.StartsAt(i) ? 1 : 0; }
};

struct RecordRuns {
  SortedRuns runs;
  const int64_t* run_of;
  int64_t* ids;
  int64_t* offsets;

  OARLOCK_HD void operator()(int64_t i) const {
    if (!runs.StartsAt(i)) return;
    offsets[run_of[i]] = i;
    if (i < runs.count) ids[run_of[i]] = runs.keys[i];
  }
};

template <class T>
struct AddGroupsToRows {
  IdGroups groups;
  int64_t width;
  const T* values;
  T* table;

  OARLOCK_HD void operator()(int64_t group, int64_t column) const {
    T sum = 0;
    for (int64_t i = groups.offsets[group]; i < groups.offsets[group + 1]; ++i) {
      sum += values[groups.members[i] * width + column];
    }
    table[groups.ids[group] * width + column] += sum;
  }
};

}  // namespace oarlock
