// --check_nan_inf. Both throw NotFinite, naming the variable and the element.
#pragma once

#include <string>

#include "framework/op/frame.h"

namespace oarlock {

// Checks each step's outputs. It has no state, so any number of workers may share it.
StepObserver& NanCheck();

void RequireFiniteFeed(const std::string& name, const Variable& feed);

}  // namespace oarlock
