#pragma once

#include "framework/op/operator.h"
#include "kernels/math/fold.h"
#include "operators/math/broadcast.h"
#include "operators/tensor/arguments.h"

namespace oarlock {

// An op that folds some axes of X, or by default all.
struct ReductionOperator : OperatorWithKernel {
  In x;
  Out out;
  Dims axes;  // empty for all
  bool keeps_axes = false;
  Dims scalar;

  // Whether the gradient reads X and Out.
  void DescribeSlots(Schema& s, bool saves_x, bool saves_out) {
    s.Input("X", x).Grad().saved = saves_x;
    s.Output("Out", out, "with the LoD of X, unless axis 0 is folded").Grad().saved = saves_out;
    scalar = ScalarDims(s, "Out");
  }
  void DescribeAxes(Schema& s, const char* list, const char* keep, const char* all,
                    const Dims& fallback) {
    bool everything = false;
    s.Attr(list, axes, fallback, "the axes to fold; empty for all");
    s.Attr(keep, keeps_axes, false, "leave them, with size 1");
    s.Attr(all, everything, false, "fold all axes");
    if (everything) axes = {};
  }

  uint32_t Folded(const ShapeContext& c) const {
    return axes.empty() ? ~0U : AxisSet(c.dims(x), axes);
  }
  // The dims of X, with 1 for each folded axis, or without those.
  Dims Kept(const ShapeContext& c, bool with_ones = true) const {
    const uint32_t folded = Folded(c);
    Dims kept;
    for (int axis = 0; axis < c.rank(x); ++axis) {
      if ((folded >> axis & 1) == 0) {
        kept.push_back(c.dims(x)[axis]);
      } else if (with_ones) {
        kept.push_back(1);
      }
    }
    return kept;
  }

  void InferShape(ShapeContext& c) const override {
    const Dims dims = Kept(c, keeps_axes);
    c.Set(out, c.dtype(x), dims.empty() ? scalar : dims, (Folded(c) & 1) == 0 ? c.lod(x) : LoD());
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(static_cast<bool>(x), "input X is missing");
    c.Require(x, !c.is_sparse(x), "must be dense");
    for (Slot result : {Slot(out), out.grad}) c.RequireNumel(result, Kept(c).numel());
    c.Set(x.grad, c.dtype(out.grad), c.dims(x), c.lod(x));
  }

  // result = op(full, folded), where `full` has the dims of X and `folded` those of Out.
  template <class T>
  void Spread(Frame& f, Binary op, const T* full, const T* folded, T* result) const {
    ApplyBroadcast(f, op, full, f.dims(x), folded, Kept(f), result, f.dims(x));
  }
  template <class T>
  void FoldInto(Frame& f, Fold fold, const T* full, T* folded) const {
    FoldTo(f, fold, full, f.dims(x), Kept(f), folded);
  }
};

}  // namespace oarlock
