// Finds NaN and infinity in tensors of any float type.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "framework/device/context.h"
#include "framework/tensor/variable.h"

namespace oarlock {

// The tensors may be in either place; others than floats pass. Waits for the device once.
bool AllFinite(Context& host, Context& device, std::span<const Tensor* const> tensors);

// "is nan at element [3, 0]", or nothing if every element is finite. Slow.
std::optional<std::string> DescribeNotFinite(const Variable& variable);

// On this thread.
bool FloatsAreFinite(const float* values, int64_t count);

}  // namespace oarlock
