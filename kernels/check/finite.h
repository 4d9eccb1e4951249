// Finds NaN and infinity in tensors of any float type.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "framework/device/context.h"
#include "framework/tensor/variable.h"

namespace oarlock {

// The least float32 whose square is not finite.
inline constexpr float kLeastOverflowingSquare = 0x1p64F;

// The tensors may be in either place; others than floats pass. In the first `squared` of them, the
// squares of float32 values must be finite too. Waits for the device once.
bool AllFinite(Context& host, Context& device, std::span<const Tensor* const> tensors,
               size_t squared = 0);

// "is nan at element [3, 0]", or nothing if every element is finite. Slow.
std::optional<std::string> DescribeNotFinite(const Variable& variable, bool squared = false);

// Whether every magnitude is below `limit`. On this thread.
bool FloatsAreBelow(const float* values, int64_t count, float limit);

}  // namespace oarlock
