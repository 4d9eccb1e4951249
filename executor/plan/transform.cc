#include "executor/plan/transform.h"

#include "kernels/tensor/cast.h"
#include "kernels/tensor/transpose.h"

namespace oarlock {

void Transform::Describe(Schema& s) {
  s.Input("X", x).AnyKind();
  s.Output("Out", out).AnyKind();
  s.Attr("title", title, "");
  s.Attr("cast_to", cast_to, DataType::kNone);
}

void Transform::Run(Frame& f) const {
  const Variable& from = f.variable(x);
  Variable& to = f.mutable_variable(out);
  if (!from.has_value()) return to.Clear();
  const Tensor& source = from.tensor();
  const Layout layout = to.tensor().layout();
  if (cast_to == DataType::kNone && source.layout() == layout) return f.Assign(to, from);
  f.SetLike(out, x);
  Tensor& target = to.mutable_tensor();
  if (cast_to != DataType::kNone) target.Resize(cast_to, source.dims());
  f.Allocate(out);
  if (f.is_sparse(x)) f.context().Copy(f.WriteRows(out), f.ReadRows(x), source.dims()[0]);
  if (cast_to != DataType::kNone)
    return Cast(f, source.dtype(), source.raw(), cast_to, target.mutable_raw(), source.numel());
  f.RequireRank(x, 4);
  const Dims& dims = source.dims();
  const bool to_plain = layout == Layout::kPlain;
  Transpose(f, SizeOf(source.dtype()), to_plain ? Dims{dims[0], dims[2], dims[3], dims[1]} : dims,
            to_plain ? Dims{0, 3, 1, 2} : Dims{0, 2, 3, 1}, source.raw(), target.mutable_raw());
}

void WriteBack::Describe(Schema& s) {
  s.Input("X", values).AnyKind();
  s.Output("Out", stored).AnyKind();
}

void WriteBack::Run(Frame& f) const {
  for (size_t i = 0; i < values.size(); ++i) {
    Variable& value = f.mutable_variable(values[i]);
    Variable& target = f.mutable_variable(stored[i]);
    if (!value.has_value()) continue;
    // The frame gets the old memory for its next run, unless someone else can see that.
    const bool reusable = value.Is<Tensor>() && target.Is<Tensor>() &&
                          target.tensor().buffer().use_count() == 1 &&
                          target.tensor().place().device == value.tensor().place().device;
    if (reusable) {
      std::swap(value, target);
    } else {
      target = value;
      if (value.has_tensor()) value.set_place(value.tensor().place());
    }
  }
}

}  // namespace oarlock
