#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "framework/base/function_ref.h"

namespace oarlock {

// With Highway held to each instruction set that this processor has.
inline void OnEachTarget(FunctionRef<void()> test) {
  const int64_t supported = hwy::SupportedTargets();
  for (int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(supported &
                                    -target);  // and the lesser ones, which have higher bits
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace oarlock
