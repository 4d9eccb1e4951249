// Convolution, pooling, softmax and batch norm by oneDNN, on the caller's OpenMP team.
#pragma once

#include <cstddef>

#include "framework/device/dnn.h"

namespace oarlock::onednn {

// Any number of threads may use it at once.
Dnn& TheDnn();

// Enough for a deep network and its gradients at a few sizes.
inline constexpr size_t kMostPrimitives = 512;
size_t CachedPrimitives();

}  // namespace oarlock::onednn
