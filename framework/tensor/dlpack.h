// Tensors to and from other libraries, without a copy.
#pragma once

#include "framework/tensor/tensor.h"

struct DLManagedTensorVersioned;

namespace oarlock {

// The caller owns the result, and frees it through its deleter. DLPack has no LoD.
DLManagedTensorVersioned* ToDLPack(const Tensor& tensor);

// Takes ownership on success. The memory must be row-major or channels-last. `device` is the stream
// that will use CUDA or pinned memory.
Tensor FromDLPack(DLManagedTensorVersioned* managed, Device* device = nullptr);

}  // namespace oarlock
