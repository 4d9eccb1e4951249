#include "framework/op/shape_context.h"

#include "framework/op/operator.h"

namespace oarlock {

std::optional<Dims> ShapeContext::IntsOr(Slot whole, const InList& parts,
                                         const Dims& attribute) const {
  if (!whole && parts.empty()) return attribute;
  if (!running_) return std::nullopt;
  if (whole) return Dims(tensor(whole).ToVector<int64_t>());
  Dims values;
  for (Slot part : parts) {
    RequireNumel(part, 1);
    values.push_back(tensor(part).ToScalar<int64_t>());
  }
  return values;
}

void ShapeContext::SetKeepingRows(Slot out, DataType dtype, const Dims& dims, Slot model) {
  const Tensor& source = tensor(model);
  const bool keep = !source.lod().empty() && !dims.empty() && Agree(dims[0], source.dims()[0]);
  Set(out, dtype, dims, keep ? source.lod() : LoD());
}

void ShapeContext::SetSparse(Slot out, DataType dtype, const Dims& dims, int64_t height) {
  if (!out) return;
  auto& target = At(out)->Become<SelectedRows>();
  target.rows.Resize(DataType::kInt64, {dims[0]});
  target.values.Resize(dtype, dims);
  target.height = height;
  target.merged = false;
}

void ShapeContext::SetUnknown(Slot out, DataType dtype) {
  Set(out, dtype, {kUnknown});
  if (out && !running_) unknown_.push_back(out.index);
}

std::string ShapeContext::NameOf(Slot slot) const {
  for (const auto* uses : {&op_->inputs(), &op_->outputs()}) {
    for (const Use& use : *uses) {
      if (use.slot->index == slot.index) return ToString(use);
    }
  }
  return "a variable";
}

void ShapeContext::Bind(int index, Variable* variable) {
  if (index >= std::ssize(variables_)) variables_.resize(index + 1);
  variables_[index] = variable;
}

}  // namespace oarlock
