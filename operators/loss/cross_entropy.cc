#include "kernels/loss/cross_entropy.h"

#include "framework/op/registry.h"
#include "kernels/loss/pointwise.h"
#include "kernels/math/binary.h"
#include "kernels/math/fold.h"
#include "kernels/nn/softmax.h"
#include "kernels/simd/loss.h"
#include "operators/sparse/checked_ids.h"

namespace oarlock {
namespace {

struct ClassLoss : OperatorWithKernel {
  In x, label;
  Out loss;
  bool soft = false;
  int64_t ignored;
  int axis = -1;

  void DescribeLabel(Schema& s, std::string_view doc) {
    s.Attr("ignore_index", ignored, -100, "a hard label whose loss is 0");
    SlotSpec& labels = s.Input("Label", label, doc).Saved();
    if (!soft) labels.As(DataType::kInt64);
  }

  // The dims of `scores` with one class. Hard labels may also lack that axis.
  Dims CheckLabel(const ShapeContext& c, const Dims& scores) const {
    const int at = scores.Axis(axis);
    Dims wanted = soft ? scores : scores.With(at, 1);
    if (!soft && c.rank(label) < scores.rank()) wanted.Erase(at);
    c.RequireDims(label, wanted);
    return scores.With(at, 1);
  }

  HardLabels Labels(Frame& f, Slot scores) const {
    const AxisView shape = Around(f.dims(scores), axis);
    return {shape, ignored, ReadIds(f, label, {0, shape.size, ignored})};
  }

  template <class T>
  void CrossEntropyOf(Frame& f, const T* p, T* matched) const {
    const AxisView shape = Around(f.dims(x), axis);
    if (soft)
      return f.Reduce(f.numel(loss), shape.size,
                      SoftCrossEntropy<T>{{}, shape, p, f.Read<T>(label), f.Write<T>(loss)});
    f.ForEach(f.numel(loss), HardCrossEntropy<T>{Labels(f, x), p, f.Write<T>(loss), matched}, 20);
  }

  // X@GRAD, where X holds the probabilities `p` or else the logits behind them.
  template <class T>
  void CrossEntropyGrad(Frame& f, const T* p, const T* matched, bool of_logits) const {
    if (!x.grad) return;
    const AxisView shape = Around(f.dims(x.grad), axis);
    const T* dloss = f.Read<T>(loss.grad);
    T* dx = f.Write<T>(x.grad);
    if (soft) {
      T* mass = of_logits ? f.Scratch<T>(f.numel(loss.grad)) : nullptr;
      if (of_logits) FoldAxis(f, Fold::kSum, f.Read<T>(label), shape, mass);
      return f.ForEach(f.numel(x.grad), SoftCrossEntropyGrad<T>{shape.size, shape, p,
                                                                f.Read<T>(label), mass, dloss, dx});
    }
    const HardLabels labels = Labels(f, x.grad);
    if (of_logits) {
      T* kept = f.Scratch<T>(f.numel(label));
      f.ForEach(f.numel(label), DropIgnored<T>{labels, dloss, kept});
      const Dims dims{shape.outer, shape.size, shape.inner};
      ApplyBinary<T>(f, Binary::kMul, Walk::Broadcast(dims, dims, dims.With(1, 1)), p, kept, dx);
    } else {
      f.context().Zero(dx, f.numel(x.grad));
    }
    f.ForEach(f.numel(label),
              HardCrossEntropyGrad<T>{labels, of_logits ? nullptr : p, matched, dloss, dx});
  }
};

// cross_entropy2 takes only hard labels, and its gradient needs no more of X than MatchX.
struct CrossEntropy final : ClassLoss {
  Out matched, x_shape;

  void Describe(Schema& s) override {
    s.Doc("The cross entropy of the probabilities along the last axis of X.");
    SlotSpec& input = s.Input("X", x, "[..., classes]").Grad();
    s.Output("Y", loss, "[..., 1], or the dims of hard labels").Grad();
    if (s.type() == "cross_entropy") {
      s.Attr("soft_label", soft, false, "Label holds a probability for each class");
      input.Saved();
    } else {
      s.Output("MatchX", matched, "the probability of each label").Optional().Saved();
      s.Output("XShape", x_shape, "[dims of X..., 0]").Optional().SavedShape();
    }
    DescribeLabel(s, "[..., 1] or [...]; if soft, the dims of X");
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    const Dims items = CheckLabel(c, c.dims(x));
    c.SetKeepingRows(loss, c.dtype(x), items.Slice(0, c.rank(label)), x);
    c.Set(matched, c.dtype(x), items);
    if (x_shape) c.Set(x_shape, c.dtype(x), c.dims(x).Concat({0}), c.lod(x));
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(matched || info().forward->type == "cross_entropy", "input MatchX is missing");
    if (x) return OperatorWithKernel::InferGradShape(c);
    c.RequireRankAtLeast(x_shape, 2);
    const Dims dims = c.dims(x_shape).Slice(0, c.rank(x_shape) - 1);
    for (const Slot slot : {Slot(matched), loss.grad})
      c.RequireNumel(slot, CheckLabel(c, dims).numel());
    c.Set(x.grad, c.dtype(loss.grad), dims, c.lod(x_shape));
  }
  template <class T>
  void Compute(Frame& f) const {
    CrossEntropyOf(f, f.Read<T>(x), f.Write<T>(matched));
  }
  template <class T>
  void Backward(Frame& f) const {
    CrossEntropyGrad<T>(f, matched ? nullptr : f.Read<T>(x), f.Read<T>(matched), false);
  }
};

struct SoftmaxWithCrossEntropy final : ClassLoss {
  Out softmax;
  bool of_logits;

  void Describe(Schema& s) override {
    s.Doc("The softmax of Logits along an axis, and its cross entropy.");
    s.Attr("soft_label", soft, false, "Label holds a probability for each class");
    s.Attr("use_softmax", of_logits, true, "if not, Logits already holds probabilities");
    s.Attr("axis", axis, -1);
    s.Ignore({"numeric_stable_mode"});
    s.Input("Logits", x).Grad();
    DescribeLabel(s, "like Loss; if soft, like Logits");
    s.Output("Softmax", softmax).Saved();
    s.Output("Loss", loss, "like Logits, with size 1 on the axis").Grad();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    c.SetKeepingRows(loss, c.dtype(x), CheckLabel(c, c.dims(x)), x);
    c.SetLike(softmax, x);
  }
  void InferGradShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(softmax, 1);
    c.RequireNumel(loss.grad, CheckLabel(c, c.dims(softmax)).numel());
    c.SetLike(x.grad, softmax);
  }
  template <class T>
  void Compute(Frame& f) const {
    T* p = f.Write<T>(softmax);
    of_logits ? Softmax(f, Around(f.dims(x), axis), f.Read<T>(x), p)
              : f.context().Copy(p, f.Read<T>(x), f.numel(x));
    CrossEntropyOf<T>(f, p, nullptr);
  }
  template <class T>
  void Backward(Frame& f) const {
    CrossEntropyGrad<T>(f, f.Read<T>(softmax), nullptr, of_logits);
  }
};

struct NllLoss final : ClassLoss {
  enum class Reduction : uint8_t { kNone, kSum, kMean };

  In weight;
  Out total_weight;
  Reduction reduction;

  void Describe(Schema& s) override {
    s.Doc("Minus the log probability of each label.");
    axis = 1;
    s.Choice("reduction", reduction, {"none", "sum", "mean"}, "mean",
             "the mean is over the weights");
    s.Input("X", x, "log probabilities, [rows, classes, ...]").Grad();
    DescribeLabel(s, "[rows, ...]");
    s.Input("Weight", weight, "one for each class").Optional().Saved();
    s.Output("Out", loss).Grad();
    s.Output("Total_weight", total_weight, "of the labels that count").Saved();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 2);
    Dims items = CheckLabel(c, c.dims(x));
    items.Erase(1);
    c.RequireNumel(weight, c.dims(x)[1]);
    c.SetKeepingRows(loss, c.dtype(x), reduction == Reduction::kNone ? items : Dims(), x);
    c.Set(total_weight, c.dtype(x), {});
  }
  template <class T>
  const T* Divisor(const Frame& f) const {
    return reduction == Reduction::kMean ? f.Read<T>(total_weight) : nullptr;
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t items = f.numel(label);
    T* losses = reduction == Reduction::kNone ? f.Write<T>(loss) : f.Scratch<T>(items);
    T* weights = f.Scratch<T>(items);
    f.ForEach(items,
              LikelihoodLoss<T>{Labels(f, x), f.Read<T>(x), f.Read<T>(weight), losses, weights});
    f.Reduce(1, items, TotalLoss<T>{{}, weights, items, nullptr, f.Write<T>(total_weight)});
    if (reduction != Reduction::kNone)
      f.Reduce(1, items, TotalLoss<T>{{}, losses, items, Divisor<T>(f), f.Write<T>(loss)});
  }
  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    f.context().Zero(f.Write<T>(x.grad), f.numel(x));
    f.ForEach(
        f.numel(label),
        LikelihoodLossGrad<T>{Labels(f, x), f.Read<T>(weight), Divisor<T>(f), f.Read<T>(loss.grad),
                              reduction == Reduction::kNone ? 1 : 0, f.Write<T>(x.grad)});
  }
};

struct BprLoss final : ClassLoss {
  void Describe(Schema& s) override {
    s.Doc(
        "Bayesian personalized ranking: the mean over the other classes of -log(sigmoid(the "
        "label's lead)).");
    s.Input("X", x, "[..., classes]").Grad().Saved();
    s.Input("Label", label, "[..., 1]").As(DataType::kInt64).Saved();
    s.Output("Y", loss, "[..., 1]").Grad();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    c.Require(x, c.dims(x).back() != 1, "must have 2 classes or more");
    c.SetKeepingRows(loss, c.dtype(x), CheckLabel(c, c.dims(x)), x);
  }
  template <class T>
  void Rank(Frame& f, const T* dloss, T* out) const {
    const int64_t classes = f.dims(x).back();
    const PairwiseRankingLoss<T> body{classes, ReadIds(f, label, {0, classes}), f.Read<T>(x), dloss,
                                      out};
    if constexpr (std::is_same_v<T, float>) {
      if (f.context().on_host()) {
        return ParallelFor(f.numel(label), 4 * classes, [&](int64_t begin, int64_t end) {
          simd::ApplyLosses(body, begin, end);
        });
      }
    }
    f.ForEach(f.numel(label), body, 20 * classes);
  }
  template <class T>
  void Compute(Frame& f) const {
    Rank<T>(f, nullptr, f.Write<T>(loss));
  }
  template <class T>
  void Backward(Frame& f) const {
    if (x.grad) Rank(f, f.Read<T>(loss.grad), f.Write<T>(x.grad));
  }
};

struct LabelSmooth final : OperatorWithKernel {
  In x, prior;
  Out out;
  float epsilon;

  void Describe(Schema& s) override {
    s.Doc("(1 - epsilon) X + epsilon PriorDist.");
    s.Attr("epsilon", epsilon, 0);
    s.Input("X", x, "[..., classes]").Grad();
    s.Input("PriorDist", prior, "a probability for each class; uniform without it").Optional();
    s.Output("Out", out).Grad();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    c.RequireNumel(prior, c.dims(x).back());
    c.SetLike(out, x);
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t classes = f.dims(x).back();
    f.ForEach(f.numel(x), SmoothLabels<T>{classes, 1 - T{epsilon},
                                          epsilon / static_cast<T>(prior ? 1 : classes),
                                          f.Read<T>(x), f.Read<T>(prior), f.Write<T>(out)});
  }
  template <class T>
  void Backward(Frame& f) const {
    if (x.grad)
      f.ForEach(f.numel(x.grad), SmoothLabels<T>{f.numel(x.grad), 1 - T{epsilon}, 0,
                                                 f.Read<T>(out.grad), nullptr, f.Write<T>(x.grad)});
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<CrossEntropy, float, double>("cross_entropy");
  r.Add<CrossEntropy, float, double>("cross_entropy2", "cross_entropy_grad2");
  r.Add<SoftmaxWithCrossEntropy, float, double>("softmax_with_cross_entropy");
  r.Add<NllLoss, float, double>("nll_loss");
  r.Add<BprLoss, float, double>("bpr_loss");
  r.Add<LabelSmooth, float, double>("label_smooth");
}

}  // namespace oarlock
