#pragma once

#include <cstdint>

#include "framework/device/body.h"

namespace oarlock {

// The rows whose label is among their `guesses` guesses. The two counts may be null.
struct CountCorrect : Summing<int64_t> {
  int64_t rows;
  int64_t guesses;
  const int64_t* indices;
  const int64_t* labels;
  float* accuracy;
  int32_t* correct;
  int32_t* total;

  OARLOCK_HD int64_t Length(int64_t) const { return rows; }
  OARLOCK_HD Value Load(int64_t, int64_t row) const {
    for (int64_t j = 0; j < guesses; ++j) {
      if (indices[row * guesses + j] == labels[row]) return 1;
    }
    return 0;
  }
  OARLOCK_HD void Store(int64_t, Value count) const {
    *accuracy = rows > 0 ? static_cast<float>(count) / static_cast<float>(rows) : 0;
    if (correct != nullptr) *correct = static_cast<int32_t>(count);
    if (total != nullptr) *total = static_cast<int32_t>(rows);
  }
};

}  // namespace oarlock
