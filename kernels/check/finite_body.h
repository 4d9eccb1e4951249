#pragma once

#include "framework/base/dtype.h"
#include "framework/device/body.h"

namespace oarlock {

OARLOCK_HD inline bool IsFiniteAt(DataType dtype, const void* values, int64_t i) {
  return VisitType(dtype, [&](auto zero) {
    const auto value = static_cast<double>(static_cast<const decltype(zero)*>(values)[i]);
    return value * 0 == 0;
  });
}

struct CountNotFinite {
  DataType dtype;
  const void* values;
  int64_t* count;

  OARLOCK_HD void operator()(int64_t i) const {
    if (!IsFiniteAt(dtype, values, i)) AtomicAdd(count, 1);
  }
};

}  // namespace oarlock
