#pragma once

#include "framework/device/context.h"
#include "framework/device/dnn.h"

namespace oarlock {

// The library of the step's tier: cuDNN, oneDNN, or null on the two plain tiers.
Dnn* FindDnn(Context& context);

}  // namespace oarlock
