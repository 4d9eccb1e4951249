#pragma once

#include "framework/op/operator.h"
#include "operators/tensor/arguments.h"

namespace oarlock {

// An op that makes a tensor from a shape and a type. One named *_batch_size_like takes one of the
// sizes from its Input.
struct Generator : OperatorWithKernel {
  In like;
  Out out;
  IntList shape;
  DataType dtype;
  int64_t like_axis = 0;
  int64_t own_axis = 0;
  bool counts_sequences = false;  // rather than the rows of an Input with LoD

  void DescribeResult(Schema& s, DataType fallback) {
    if (s.type().ends_with("_batch_size_like")) {
      s.Input("Input", like).ShapeOnly();
      s.Attr("input_dim_idx", like_axis, 0, "the axis of Input whose size is taken");
      s.Attr("output_dim_idx", own_axis, 0, "the axis of Out that gets it");
      shape.Describe(s, "shape", "", "");
    } else {
      shape.Describe(s, "shape", "ShapeTensor", "ShapeTensorList");
    }
    s.Output("Out", out).AnyType();
    DescribeType(s, "dtype", dtype, fallback);
  }

  void InferShape(ShapeContext& c) const override {
    std::optional<Dims> dims = shape.Get(c);
    if (!dims) return SetRank(c, out, dtype, shape.size(c));
    if (like) {
      Require(!dims->empty(), "attribute shape is empty");
      (*dims)[dims->Axis(own_axis)] = 0;
    }
    Require(dims->known(), "the shape ", *dims, " has a negative size");
    if (like) {
      c.RequireRankAtLeast(like, 1);
      const int axis = c.dims(like).Axis(like_axis);
      const bool ragged = counts_sequences && axis == 0 && !c.lod(like).empty();
      (*dims)[dims->Axis(own_axis)] = ragged ? c.lod(like).Sequences(-1) : c.dims(like)[axis];
    }
    c.Set(out, dtype, *dims);
  }
};

}  // namespace oarlock
