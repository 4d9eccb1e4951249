// Convolution, pooling, softmax and batch norm by cuDNN, repeatable and in true float32.
#pragma once

#include <memory>

#include "framework/device/device.h"
#include "framework/device/dnn.h"

namespace oarlock::cudnn {

// For the stream of `device`. Convolutions take planes, not channels-last images.
std::unique_ptr<Dnn> Open(Device& device);

}  // namespace oarlock::cudnn
