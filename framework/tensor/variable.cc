#include "framework/tensor/variable.h"

namespace oarlock {

void RequireValid(const SelectedRows& sparse) {
  Require(sparse.values.rank() > 0 && sparse.rows.dims() == Dims{sparse.values.dims()[0]},
          "there are ", sparse.rows.numel(), " row ids for values of dims ", sparse.values.dims());
  for (int64_t row : sparse.rows.ToVector<int64_t>()) {
    Require(row >= 0 && row < sparse.height, "row ", row, " is outside the height of ",
            sparse.height);
  }
}

const char* Variable::KindName(size_t index) {
  constexpr const char* kNames[] = {"dense tensor", "SelectedRows", "tensor array", "rank table",
                                    "reader or step scopes"};
  return kNames[index];
}

void Variable::FailKind(size_t wanted) const {
  Fail("expected a ", KindName(wanted), ", but found a ", kind_name());
}

void Variable::Clear() {
  if (has_tensor()) mutable_tensor().Clear();
  if (Is<SelectedRows>()) Become<SelectedRows>().rows.Clear();
  if (Is<TensorArray>()) Become<TensorArray>().clear();
}

void Variable::set_place(Place place) {
  if (has_tensor()) mutable_tensor().set_place(place);
  if (Is<SelectedRows>()) Become<SelectedRows>().rows.set_place(place);
}

void Variable::CopyFrom(const Variable& from, Device* stream) {
  if (!from.has_tensor()) {
    value_ = from.value_;
    return;
  }
  if (value_.index() != from.value_.index()) {
    const Place place = has_tensor() ? tensor().place() : Place();
    *this = from.Is<Tensor>() ? Variable() : Variable(SelectedRows());
    set_place(place);
  }
  if (from.Is<SelectedRows>()) {
    const auto& source = from.Get<SelectedRows>();
    auto& target = Become<SelectedRows>();
    target.rows.CopyFrom(source.rows, stream);
    target.height = source.height;
    target.merged = source.merged;
  }
  mutable_tensor().CopyFrom(from.tensor(), stream);
}

Variable Variable::CopyTo(Place place) const {
  Variable copy;
  copy.set_place(place);
  copy.CopyFrom(*this);
  if (copy.Is<TensorArray>()) {
    for (Tensor& element : copy.Become<TensorArray>()) element = element.CopyTo(place);
  }
  return copy;
}

std::string ToString(const Variable& variable) {
  if (variable.Is<Tensor>()) return ToString(variable.tensor());
  if (variable.Is<SelectedRows>()) {
    return Cat("SelectedRows ", variable.tensor(), " of height ",
               variable.Get<SelectedRows>().height);
  }
  return variable.kind_name();
}

}  // namespace oarlock
