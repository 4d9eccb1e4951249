#pragma once

#include "framework/base/dtype.h"
#include "framework/device/body.h"

namespace oarlock {

OARLOCK_HD inline bool IsBelowAt(DataType dtype, const void* values, int64_t i, double limit) {
  return VisitType(dtype, [&](auto zero) {
    const auto value = static_cast<double>(static_cast<const decltype(zero)*>(values)[i]);
    return value < limit && -value < limit;
  });
}

struct CountNotFinite {
  DataType dtype;
  const void* values;
  float limit;
  int64_t* count;

  OARLOCK_HD void operator()(int64_t i) const {
    if (!IsBelowAt(dtype, values, i, limit)) AtomicAdd(count, 1);
  }
};

}  // namespace oarlock
