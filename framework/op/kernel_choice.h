// Picks an op's kernel, once, and says why the others lost. The order is cuDNN, plain CUDA, oneDNN,
// plain CPU, within the places allowed.
#pragma once

#include <map>
#include <set>
#include <string>

#include "framework/op/registry.h"

namespace oarlock {

struct KernelPolicy {
  const Backend* backend = nullptr;  // null for the CPU alone
  DeviceName device;
  std::set<Library> disabled;
  std::map<std::string, Library> forced;  // by op type
};

struct KernelChoice {
  const Kernel* kernel = nullptr;
  // The type that inputs are cast to. It is wider than the op's own where that has no kernel.
  DataType dtype = DataType::kNone;
  Names refusals;  // "cudnn: adaptive pooling is not supported"
};

// `values` holds the op's static shapes. With `stay_on_host`, a device kernel is the last resort.
// Fails, giving every refusal, if no kernel is left.
KernelChoice ChooseKernel(const OperatorWithKernel& op, const ShapeContext& values,
                          const KernelPolicy& policy, bool stay_on_host = false);

// The type that an input must be cast to for the kernel. Fails if the cast would lose values.
DataType InputType(const Use& input, DataType actual, DataType kernel_type);

}  // namespace oarlock
