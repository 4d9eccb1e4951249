// Arguments that Paddle passes in more than one way.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "framework/op/shape_context.h"

namespace oarlock {

// A short list of integers: in one tensor, or else in a list of scalars, or else in an attribute.
class IntList {
 public:
  // An empty name leaves that way out.
  void Describe(Schema& s, const std::string& attribute, const std::string& whole,
                const std::string& parts, std::string_view doc = {});

  // Nothing in the static check, if tensors give it.
  std::optional<Dims> Get(const ShapeContext& c) const {
    return c.IntsOr(whole_, parts_, attribute_);
  }
  // kUnknown only if the size of the one tensor is.
  int64_t size(const ShapeContext& c) const {
    return whole_ ? c.numel(whole_) : parts_.empty() ? attribute_.rank() : std::ssize(parts_);
  }

 private:
  In whole_;
  InList parts_;
  Dims attribute_;
};

// Gives `out` that rank and no known size. The rank may be kUnknown too.
inline void SetRank(ShapeContext& c, Slot out, DataType dtype, int64_t rank) {
  rank < 0 ? c.SetUnknown(out, dtype) : c.Set(out, dtype, Dims::Filled(rank, kUnknown));
}

// The dims of an output that has no axis left. Paddle gave it [1] until 2.5, and programs of that
// time, which declare it so, may rely on the axis.
Dims ScalarDims(const Schema& s, const std::string& output);

// Declares an element type.
void DescribeType(Schema& s, const std::string& name, DataType& dtype, DataType fallback);

// Bit i is set if `axes` names axis i of `dims`.
inline uint32_t AxisSet(const Dims& dims, const Dims& axes) {
  uint32_t set = 0;
  for (int64_t axis : axes) set |= 1U << dims.Axis(axis);
  return set;
}

// The values that assign_value and set_value hold in attributes, as a host tensor of rank 1.
Tensor DescribeValues(Schema& s, DataType dtype);

}  // namespace oarlock
