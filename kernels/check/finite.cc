#include "kernels/check/finite.h"

#include <atomic>

#include "kernels/check/finite_body.h"

namespace oarlock {

bool AllFinite(Context& host, Context& device, std::span<const Tensor* const> tensors) {
  std::atomic<bool> finite = true;
  int64_t* counts[2] = {};  // on the host and on the device
  for (const Tensor* tensor : tensors) {
    if (!IsFloat(tensor->dtype()) || tensor->numel() <= 0) continue;
    const bool on_host = tensor->place().on_host();
    if (on_host && tensor->dtype() == DataType::kFloat32) {
      ParallelFor(tensor->numel(), 1, [&](int64_t begin, int64_t end) {
        if (!FloatsAreFinite(tensor->data<float>() + begin, end - begin)) finite = false;
      });
      continue;
    }
    Context& context = on_host ? host : device;
    int64_t*& count = counts[on_host ? 0 : 1];
    if (count == nullptr) context.Zero(count = context.Scratch<int64_t>(1), 1);
    context.ForEach(tensor->numel(), CountNotFinite{tensor->dtype(), tensor->raw(), count});
  }
  return finite && (counts[0] == nullptr || *counts[0] == 0) &&
         (counts[1] == nullptr || device.Download(counts[1]) == 0);
}

std::optional<std::string> DescribeNotFinite(const Variable& variable) {
  const Tensor tensor = variable.tensor().OnHost();
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    if (IsFiniteAt(tensor.dtype(), tensor.raw(), i)) continue;
    const Dims strides = StridesOf(tensor.dims(), tensor.layout());
    Dims position = tensor.dims();
    for (int axis = 0; axis < tensor.rank(); ++axis)
      position[axis] = i / strides[axis] % tensor.dims()[axis];
    if (variable.Is<SelectedRows>())
      position[0] = variable.Get<SelectedRows>().rows.ToVector<int64_t>()[position[0]];
    const double value = VisitType(
        tensor.dtype(), [&]<class T>(T) { return static_cast<double>(tensor.data<T>()[i]); });
    return Cat("is ",
               value != value ? "NaN"
               : value > 0    ? "Inf"
                              : "-Inf",
               " at element ", position);
  }
  return std::nullopt;
}

}  // namespace oarlock
