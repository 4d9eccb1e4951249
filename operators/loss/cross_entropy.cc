#include "kernels/loss/cross_entropy.h"

#include "framework/op/registry.h"
#include "operators/sparse/checked_ids.h"

namespace oarlock {
namespace {

// cross_entropy2 takes only hard labels, and its gradient needs no more of X than MatchX.
struct CrossEntropy final : OperatorWithKernel {
  In x, label;
  Out y, matched, x_shape;
  bool soft = false;
  int64_t ignored;

  void Describe(Schema& s) override {
    s.Doc("The cross entropy of the probabilities along the last axis of X.");
    s.Attr("ignore_index", ignored, -100, "a hard label whose loss is 0");
    SlotSpec& input = s.Input("X", x, "[..., classes]").Grad();
    s.Output("Y", y, "[..., 1], or the dims of hard labels").Grad();
    if (s.type() == "cross_entropy") {
      s.Attr("soft_label", soft, false, "Label holds a probability for each class");
      input.Saved();
    } else {
      s.Output("MatchX", matched, "the probability of each label").Optional().Saved();
      s.Output("XShape", x_shape, "[dims of X..., 0]").Optional().SavedShape();
    }
    SlotSpec& labels = s.Input("Label", label, "[..., 1] or [...]; if soft, the dims of X").Saved();
    if (!soft) labels.As(DataType::kInt64);
  }

  Dims LossDims(const ShapeContext& c, const Dims& dims) const {
    const int last = dims.rank() - 1;
    const Dims losses = !soft && c.rank(label) == last ? dims.Slice(0, last) : dims.With(last, 1);
    c.RequireDims(label, soft ? dims : losses);
    return losses;
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    const Dims& dims = c.dims(x);
    c.SetKeepingRows(y, c.dtype(x), LossDims(c, dims), x);
    c.Set(matched, c.dtype(x), dims.With(dims.rank() - 1, 1));
    if (x_shape) c.Set(x_shape, c.dtype(x), dims.Concat({0}), c.lod(x));
  }

  void InferGradShape(ShapeContext& c) const override {
    Require(matched || info().forward->type == "cross_entropy", "input MatchX is missing");
    if (x) return OperatorWithKernel::InferGradShape(c);
    c.RequireRankAtLeast(x_shape, 2);
    const Dims dims = c.dims(x_shape).Slice(0, c.rank(x_shape) - 1);
    const int64_t rows = LossDims(c, dims).numel();
    c.RequireNumel(matched, rows);
    c.RequireNumel(y.grad, rows);
    c.Set(x.grad, c.dtype(y.grad), dims, c.lod(x_shape));
  }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t classes = f.dims(x).back();
    if (soft) {
      return f.Reduce(
          f.numel(y), classes,
          SoftCrossEntropy<T>{{}, classes, f.Read<T>(x), f.Read<T>(label), f.Write<T>(y)});
    }
    f.ForEach(f.numel(y),
              HardCrossEntropy<T>{classes, ignored, f.Read<T>(x),
                                  ReadIds(f, label, {0, classes, ignored}), f.Write<T>(y),
                                  f.Write<T>(matched)},
              20);
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const int64_t classes = f.dims(x.grad).back();
    if (soft) {
      return f.ForEach(f.numel(x), SoftCrossEntropyGrad<T>{classes, f.Read<T>(x), f.Read<T>(label),
                                                           f.Read<T>(y.grad), f.Write<T>(x.grad)});
    }
    f.ForEach(f.numel(x.grad),
              HardCrossEntropyGrad<T>{classes, ignored, matched ? nullptr : f.Read<T>(x),
                                      f.Read<T>(matched), f.Read<int64_t>(label), f.Read<T>(y.grad),
                                      f.Write<T>(x.grad)});
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<CrossEntropy, float, double>("cross_entropy");
  r.Add<CrossEntropy, float, double>("cross_entropy2", "cross_entropy_grad2");
}

}  // namespace oarlock
