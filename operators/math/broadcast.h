// Paddle's rule for the dims of an op with two operands.
#pragma once

#include <optional>

#include "framework/op/operator.h"
#include "kernels/math/binary.h"

namespace oarlock {

// The dims of both operands, padded with sizes of 1 to the rank of the result.
struct Aligned {
  Dims x;
  Dims y;
  Dims out;

  Walk walk() const { return Walk::Broadcast(out, x, y); }
};

// The axes of the operand of lower rank start at `axis` of the other; -1 aligns their ends. Nothing
// if the dims contradict each other.
std::optional<Aligned> Align(const Dims& x, const Dims& y, int64_t axis);

// The same for two inputs, with an error that names both.
Aligned RequireAligned(const ShapeContext& c, Slot x, Slot y, int64_t axis);

// An operand of lower rank stays plain beside images of any layout, which is the same order if it
// has one axis that counts.
inline bool FitsAnyLayout(const Dims& dims) {
  return dims.rank() == 4 || (dims.rank() < 4 && std::ranges::count(dims, 1) >= dims.rank() - 1);
}

// The function of an elementwise_* op.
std::optional<Binary> BinaryOf(const OperatorBase& op);

struct BroadcastOperator : OperatorWithKernel {
  In x, y;
  Out out;
  int64_t axis;

  void DescribeAxis(Schema& s);
  // A gradient op may lack an operand, which then has the dims of Out@GRAD.
  Aligned Operands(const ShapeContext& c) const {
    return RequireAligned(c, OrResult(x), OrResult(y), axis);
  }
  // The same, in the order of memory.
  Aligned OperandsInMemory(const Frame& f) const;
  // Out takes the LoD of X, if it has the same rows.
  void SetBroadcast(ShapeContext& c, DataType dtype) const;

  bool KeepsLayout(const ShapeContext& c) const override;

 protected:
  Slot OrResult(Slot operand) const { return operand ? operand : out.grad; }
};

// ApplyBinary on contiguous arrays of one rank, whose sizes of 1 repeat to fill `dims`.
template <class T>
void ApplyBroadcast(Context& context, Binary op, const T* x, const Dims& x_dims, const T* y,
                    const Dims& y_dims, T* out, const Dims& dims) {
  ApplyBinary(context, op, Walk::Broadcast(dims, x_dims, y_dims), x, y, out);
}

}  // namespace oarlock
