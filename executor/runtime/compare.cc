#include "executor/runtime/compare.h"

#include <absl/strings/str_format.h>

#include <cmath>
#include <map>

#include "kernels/tensor/transpose.h"

namespace oarlock {
namespace {

Tensor InPlainLayout(const Tensor& tensor) {
  if (tensor.layout() == Layout::kPlain) return tensor;
  const Dims& dims = tensor.dims();
  Tensor plain(tensor.dtype(), dims);
  plain.set_lod(tensor.lod());
  Context host;
  Transpose(host, SizeOf(tensor.dtype()), {dims[0], dims[2], dims[3], dims[1]}, {0, 3, 1, 2},
            tensor.raw(), plain.mutable_raw());
  return plain;
}

Dims PositionOf(int64_t index, Dims dims) {
  for (int axis = dims.rank() - 1; axis >= 0; --axis) {
    const int64_t size = std::exchange(dims[axis], index % dims[axis]);
    index /= size;
  }
  return dims;
}

template <class T>
std::string CompareValues(const std::vector<T>& expected, const std::vector<T>& actual,
                          const Tolerance& tolerance, FunctionRef<std::string(int64_t)> place) {
  int64_t count = 0;
  int64_t worst = 0;
  double largest = -1;
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    if (expected[i] == actual[i] || (std::isnan(expected[i]) && std::isnan(actual[i]))) continue;
    const auto wanted = static_cast<double>(expected[i]);
    double gap = std::abs(wanted - static_cast<double>(actual[i]));
    if (std::is_floating_point_v<T> && std::isfinite(gap) &&
        gap <= tolerance.absolute + tolerance.relative * std::abs(wanted))
      continue;
    ++count;
    if (std::isnan(gap)) gap = INFINITY;
    if (gap > largest) std::tie(largest, worst) = std::pair(gap, i);
  }
  if (count == 0) return {};
  const auto text = [](T value) {
    return std::is_floating_point_v<T> ? absl::StrFormat("%.8g", static_cast<double>(value))
                                       : Cat(value);
  };
  return Cat("differs in ", count, " of ", expected.size(), " values, most at ", place(worst), ": ",
             text(actual[worst]), " instead of ", text(expected[worst]));
}

std::string CompareTensors(const Tensor& expected, const Tensor& actual,
                           const Tolerance& tolerance) {
  if (expected.dims() != actual.dims() || expected.lod().ToVectors() != actual.lod().ToVectors())
    return Cat("is ", actual, " instead of ", expected);
  if (!expected.has_value() || expected.numel() == 0) return {};
  const auto compare = [&]<class T>(T) {
    return CompareValues(InPlainLayout(expected).ToVector<T>(), InPlainLayout(actual).ToVector<T>(),
                         tolerance, [&](int64_t i) { return Cat(PositionOf(i, actual.dims())); });
  };
  return IsFloat(expected.dtype()) || IsFloat(actual.dtype()) ? compare(0.0) : compare(int64_t{});
}

std::string CompareRows(const SelectedRows& expected, const SelectedRows& actual,
                        const Tolerance& tolerance) {
  const int64_t width = expected.values.dims().width();
  if (expected.height != actual.height || width != actual.values.dims().width())
    return Cat("is ", Variable(actual), " instead of ", Variable(expected));
  std::map<int64_t, int64_t> places;
  std::vector<int64_t> ids;
  for (const SelectedRows* side : {&expected, &actual}) {
    for (const int64_t row : side->rows.ToVector<int64_t>()) {
      if (places.emplace(row, ids.size()).second) ids.push_back(row);
    }
  }
  const auto sums_of = [&](const SelectedRows& side) {
    std::vector<double> sums(ids.size() * width);
    const auto values = side.values.ToVector<double>();
    auto value = values.begin();
    for (const int64_t row : side.rows.ToVector<int64_t>()) {
      for (double& sum : std::span(sums).subspan(places[row] * width, width)) sum += *value++;
    }
    return sums;
  };
  return CompareValues(sums_of(expected), sums_of(actual), tolerance,
                       [&](int64_t i) { return Cat(Dims{ids[i / width], i % width}); });
}

}  // namespace

std::string DescribeDifference(const Variable& expected, const Variable& actual,
                               const Tolerance& tolerance) {
  if (expected.Is<Tensor>() && actual.Is<Tensor>())
    return CompareTensors(expected.tensor(), actual.tensor(), tolerance);
  if (expected.Is<SelectedRows>() && actual.Is<SelectedRows>())
    return CompareRows(expected.Get<SelectedRows>(), actual.Get<SelectedRows>(), tolerance);
  return Cat("is ", actual, " instead of ", expected);
}

}  // namespace oarlock
