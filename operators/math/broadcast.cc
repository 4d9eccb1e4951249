#include "operators/math/broadcast.h"

#include <algorithm>

#include "operators/tensor/memory_order.h"

namespace oarlock {

std::optional<Aligned> Align(const Dims& x, const Dims& y, int64_t axis) {
  if (x == y) return Aligned{x, y, x};
  const bool x_leads = x.rank() >= y.rank();
  const Dims& longer = x_leads ? x : y;
  const Dims& shorter = x_leads ? y : x;
  const int64_t first = axis < 0 ? longer.rank() - shorter.rank() + axis + 1 : axis;
  if (first < 0 || first > longer.rank()) return std::nullopt;
  Dims padded = Dims::Filled(longer.rank(), 1);
  Dims out = longer;
  for (int i = 0; i < shorter.rank(); ++i) {
    const int64_t size = shorter[i];
    // Old programs let sizes of 1 hang over the end.
    if (size == 1 || (size < 0 && first + i >= longer.rank())) continue;
    if (first + i >= longer.rank()) return std::nullopt;
    padded[first + i] = size;
    int64_t& result = out[first + i];
    if (result != 1 && !Agree(result, size)) return std::nullopt;
    result = result == 1 ? size : Known(result, size);
  }
  return x_leads ? Aligned{x, padded, out} : Aligned{padded, y, out};
}

Aligned RequireAligned(const ShapeContext& c, Slot x, Slot y, int64_t axis) {
  const std::optional<Aligned> aligned = Align(c.dims(x), c.dims(y), axis);
  if (!aligned) {
    Fail(c.NameOf(x), " of dims ", c.dims(x), " and ", c.NameOf(y), " of dims ", c.dims(y),
         " cannot be broadcast together", axis == -1 ? "" : Cat(" at axis ", axis));
  }
  return *aligned;
}

void BroadcastOperator::DescribeAxis(Schema& s) {
  s.Attr("axis", axis, -1, "where the axes of the operand of lower rank start; -1 aligns the ends");
}

Aligned BroadcastOperator::OperandsInMemory(const Frame& f) const {
  const Aligned aligned = Operands(f);
  const Layout layout = f.tensor(is_gradient() ? out.grad : f.rank(x) == 4 ? x : y).layout();
  if (layout == Layout::kPlain) return aligned;
  return {InMemoryOrder(aligned.x, layout), InMemoryOrder(aligned.y, layout),
          InMemoryOrder(aligned.out, layout)};
}

void BroadcastOperator::SetBroadcast(ShapeContext& c, DataType dtype) const {
  const Dims dims = Operands(c).out;
  if (c.rank(x) == dims.rank()) return c.SetKeepingRows(out, dtype, dims, x);
  c.Set(out, dtype, dims);
}

bool BroadcastOperator::KeepsLayout(const ShapeContext& c) const {
  const auto fits = [&](Slot slot) { return !c.is_sparse(slot) && FitsAnyLayout(c.dims(slot)); };
  return fits(OrResult(x)) && fits(OrResult(y));
}

}  // namespace oarlock
