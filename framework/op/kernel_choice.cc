#include "framework/op/kernel_choice.h"

#include <algorithm>

namespace oarlock {
namespace {

// The next type that holds every value of this one.
DataType Wider(DataType dtype) {
  if (dtype == DataType::kFloat16 || dtype == DataType::kBFloat16) return DataType::kFloat32;
  if (IsFloat(dtype) || dtype == DataType::kInt64) return DataType::kNone;
  return dtype == DataType::kInt32 ? DataType::kInt64 : DataType::kInt32;
}

bool Takes(const Kernel& kernel, DataType dtype) {
  return kernel.key.dtype == dtype || kernel.key.dtype == DataType::kNone;
}

std::vector<const Kernel*> ByPriority(const OpInfo& info, bool host_first) {
  std::vector<const Kernel*> kernels;
  kernels.reserve(info.kernels.size());
  for (const Kernel& kernel : info.kernels) kernels.push_back(&kernel);
  std::ranges::stable_sort(kernels, {}, [&](const Kernel* kernel) {
    return std::tuple(OnDevice(kernel->key.library) == host_first, kernel->plugin == info.plugin,
                      kernel->key.library);
  });
  return kernels;
}

std::string Refusal(const Kernel& kernel, const OperatorWithKernel& op, const ShapeContext& values,
                    const KernelPolicy& policy) {
  const Library library = kernel.key.library;
  const auto forced = policy.forced.find(op.type());
  if (forced != policy.forced.end() && forced->second != library) {
    return Cat("--force_kernel asks for ", forced->second);
  }
  if (policy.disabled.contains(library)) return "switched off by --disable_library";
  if (OnDevice(library)) {
    if (policy.backend == nullptr) return "the device is the CPU";
    if (!kernel.backend.empty() && kernel.backend != policy.device.backend)
      return Cat("it runs only on ", kernel.backend);
    if (library == Library::kCudnn && !policy.backend->has_dnn()) return "this device has no cuDNN";
    std::string reason = policy.backend->Declines(op.type(), kernel.plugin, policy.device.variant);
    if (!reason.empty()) return reason;
  }
  return kernel.declines != nullptr ? kernel.declines(op, values) : op.Declines(library, values);
}

}  // namespace

KernelChoice ChooseKernel(const OperatorWithKernel& op, const ShapeContext& values,
                          const KernelPolicy& policy, bool stay_on_host) {
  const std::vector<const Kernel*> kernels = ByPriority(op.info(), stay_on_host);
  const DataType own = op.KernelType(values);
  KernelChoice choice;
  const auto takes = [&](const Kernel* kernel) { return Takes(*kernel, choice.dtype); };
  choice.dtype = own;
  while (choice.dtype != DataType::kNone && std::ranges::none_of(kernels, takes)) {
    choice.dtype = Wider(choice.dtype);
  }
  if (choice.dtype == DataType::kNone) {
    std::set<DataType> types;
    for (const Kernel* kernel : kernels) types.insert(kernel->key.dtype);
    Fail("there is no kernel for ", own, ", only for ", Join(types));
  }
  for (const Kernel* kernel : kernels) {
    const Library library = kernel->key.library;
    std::string reason;
    if (!takes(kernel)) {
      const auto serves = [&](const Kernel* k) { return k->key.library == library && takes(k); };
      if (std::ranges::any_of(kernels, serves)) continue;
      reason = Cat("it has no kernel for ", choice.dtype);
    } else if (choice.kernel != nullptr) {
      reason = stay_on_host && OnDevice(library) && policy.backend != nullptr
                   ? "counters and shapes stay on the host"
               : OnDevice(library) && policy.backend == nullptr ? "the device is the CPU"
                                                                : "lower priority";
    } else {
      reason = Refusal(*kernel, op, values, policy);
    }
    if (reason.empty()) {
      choice.kernel = kernel;
    } else if (std::string line = Cat(library, ": ", reason);
               std::ranges::count(choice.refusals, line) == 0) {
      choice.refusals.push_back(std::move(line));
    }
  }
  Require(choice.kernel != nullptr, "no kernel can run it (", Join(choice.refusals, "; "), ')');
  return choice;
}

DataType InputType(const Use& input, DataType actual, DataType kernel_type) {
  if (input.spec->any_type) return actual;
  const DataType wanted = input.spec->dtype != DataType::kNone ? input.spec->dtype : kernel_type;
  const bool safe =
      wanted == actual || IsFloat(wanted) || wanted == DataType::kBool ||
      (!IsFloat(actual) && (SizeOf(wanted) > SizeOf(actual) || actual == DataType::kBool));
  Require(safe, input, " must be ", wanted, ", but is ", actual);
  return wanted;
}

}  // namespace oarlock
