#include "kernels/check/finite.h"

#include <atomic>
#include <cmath>

#include "kernels/check/finite_body.h"

namespace oarlock {
namespace {

float LimitOf(const Tensor& tensor, bool squared) {
  return squared && tensor.dtype() == DataType::kFloat32 ? kLeastOverflowingSquare : INFINITY;
}

}  // namespace

bool AllFinite(Context& host, Context& device, std::span<const Tensor* const> tensors,
               size_t squared) {
  std::atomic<bool> finite = true;
  int64_t* counts[2] = {};  // on the host and on the device
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor* const tensor = tensors[i];
    const float limit = LimitOf(*tensor, i < squared);
    if (!IsFloat(tensor->dtype()) || tensor->numel() <= 0) continue;
    const bool on_host = tensor->place().on_host();
    if (on_host && tensor->dtype() == DataType::kFloat32) {
      ParallelFor(tensor->numel(), 1, [&](int64_t begin, int64_t end) {
        if (!FloatsAreBelow(tensor->data<float>() + begin, end - begin, limit)) finite = false;
      });
      continue;
    }
    Context& context = on_host ? host : device;
    int64_t*& count = counts[on_host ? 0 : 1];
    if (count == nullptr) context.Zero(count = context.Scratch<int64_t>(1), 1);
    context.ForEach(tensor->numel(), CountNotFinite{tensor->dtype(), tensor->raw(), limit, count});
  }
  return finite && (counts[0] == nullptr || *counts[0] == 0) &&
         (counts[1] == nullptr || device.Download(counts[1]) == 0);
}

std::optional<std::string> DescribeNotFinite(const Variable& variable, bool squared) {
  const Tensor tensor = variable.tensor().OnHost();
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    if (IsBelowAt(tensor.dtype(), tensor.raw(), i, LimitOf(tensor, squared))) continue;
    const Dims strides = StridesOf(tensor.dims(), tensor.layout());
    Dims position = tensor.dims();
    for (int axis = 0; axis < tensor.rank(); ++axis)
      position[axis] = i / strides[axis] % tensor.dims()[axis];
    if (variable.Is<SelectedRows>())
      position[0] = variable.Get<SelectedRows>().rows.ToVector<int64_t>()[position[0]];
    const double value = VisitType(
        tensor.dtype(), [&]<class T>(T) { return static_cast<double>(tensor.data<T>()[i]); });
    if (std::isfinite(value))
      return Cat("is ", static_cast<float>(value), ", whose square is not finite, at element ",
                 position);
    return Cat("is ",
               value != value ? "NaN"
               : value > 0    ? "Inf"
                              : "-Inf",
               " at element ", position);
  }
  return std::nullopt;
}

}  // namespace oarlock
