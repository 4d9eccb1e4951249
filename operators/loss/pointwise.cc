#include "kernels/loss/pointwise.h"

#include <array>

#include "framework/op/registry.h"
#include "kernels/math/fold.h"
#include "kernels/simd/loss.h"
#include "operators/loss/checked_probabilities.h"

namespace oarlock {
namespace {

struct PointwiseLoss final : OperatorWithKernel {
  enum class Reduction : uint8_t { kNone, kSum, kMean, kBatchMean };

  In x, label, weight;
  Out out;
  PointLossOptions options;
  Reduction reduction = Reduction::kNone;
  bool normalize = false;

  void Declare(Schema& s, PointLoss kind, const char* x_name, const char* label_name,
               const char* out_name) {
    options.kind = kind;
    s.Input(x_name, x).Grad().Saved();
    s.Input(label_name, label, "one for each prediction").Saved();
    s.Output(out_name, out).Grad();
  }

  void Describe(Schema& s) override {
    if (s.type() == "log_loss") {
      s.Doc("-y log(p + epsilon) - (1 - y) log(1 - p + epsilon).");
      s.Attr("epsilon", options.epsilon, 1e-4F);
      Declare(s, PointLoss::kLog, "Predicted", "Labels", "Loss");
    } else if (s.type() == "bce_loss") {
      s.Doc("-y log(p) - (1 - y) log(1 - p), with each logarithm at least -100.");
      Declare(s, PointLoss::kBinary, "X", "Label", "Out");
    } else if (s.type() == "hinge_loss") {
      s.Doc("max(0, 1 - x (2 y - 1)), for labels 0 and 1.");
      Declare(s, PointLoss::kHinge, "Logits", "Labels", "Loss");
    } else if (s.type() == "sigmoid_cross_entropy_with_logits") {
      s.Doc("The cross entropy of sigmoid(X) and Label.");
      s.Attr("ignore_index", options.ignored, -100, "a label whose loss is 0");
      s.Attr("normalize", normalize, false, "divide by the number of labels that count");
      Declare(s, PointLoss::kLogits, "X", "Label", "Out");
      s.Input("pos_weight", weight, "multiplies the term log(1 + exp(-|x|))").Optional().Saved();
    } else if (s.type() == "teacher_student_sigmoid_loss") {
      s.Doc(
          "The sigmoid cross entropy of a click plus that of a teacher's score. Label is their sum "
          "or, without a teacher, the click minus 2.");
      s.Attr("soft_max_lower_bound", options.low, -15, "the gradient is 0 from here down");
      s.Attr("soft_max_up_bound", options.high, 15, "the gradient is 0 from here up");
      Declare(s, PointLoss::kTeacherStudent, "X", "Label", "Y");
    } else {
      s.Doc("The Kullback-Leibler divergence Target (log(Target) - X).");
      s.Choice("reduction", reduction, {"none", "sum", "mean", "batchmean"}, "mean");
      s.Attr("log_target", options.log_target, false, "Target holds logarithms");
      Declare(s, PointLoss::kDivergence, "X", "Target", "Loss");
    }
  }

  void InferShape(ShapeContext& c) const override {
    // Programs mix [rows] and [rows, 1].
    for (const Slot other : {label, weight}) {
      if (other && c.rank(other) == c.rank(x)) c.RequireDims(other, c.dims(x));
      c.RequireNumel(other, c.numel(x));
    }
    if (reduction == Reduction::kNone) return c.SetLike(out, x);
    if (reduction == Reduction::kBatchMean) c.RequireRankAtLeast(x, 1);
    c.Set(out, c.dtype(x), {});
  }

  template <class T>
  const T* Divisor(Frame& f) const {
    const int64_t count = f.numel(x);
    if (reduction >= Reduction::kMean) {
      return f.context().Upload(
          std::array{static_cast<T>(reduction == Reduction::kMean ? count : f.dims(x)[0])});
    }
    if (!normalize) return nullptr;
    T* total = f.Scratch<T>(1);
    f.Reduce(1, count, CountLabels<T>{{}, options, f.Read<T>(label), count, total});
    return total;
  }

  template <class T>
  void Apply(Frame& f, const T* dloss, T* results) const {
    const PointLosses<T> body{options,
                              f.Read<T>(x),
                              f.Read<T>(label),
                              f.Read<T>(weight),
                              Divisor<T>(f),
                              dloss,
                              reduction != Reduction::kNone,
                              results};
    if constexpr (std::is_same_v<T, float>) {
      if (f.context().on_host()) {
        return ParallelFor(f.numel(x), 4, [&](int64_t begin, int64_t end) {
          simd::ApplyLosses(body, begin, end);
        });
      }
    }
    f.ForEach(f.numel(x), body, 40);
  }

  template <class T>
  void Compute(Frame& f) const {
    if (options.kind == PointLoss::kBinary) RequireProbabilities<T>(f, x);
    const int64_t count = f.numel(x);
    const bool reduces = reduction != Reduction::kNone;
    T* losses = reduces ? f.Scratch<T>(count) : f.Write<T>(out);
    Apply<T>(f, nullptr, losses);
    if (reduces) FoldAll(f, Fold::kSum, losses, count, f.Write<T>(out));
  }

  template <class T>
  void Backward(Frame& f) const {
    if (x.grad) Apply(f, f.Read<T>(out.grad), f.Write<T>(x.grad));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type :
       {"log_loss", "bce_loss", "hinge_loss", "sigmoid_cross_entropy_with_logits",
        "teacher_student_sigmoid_loss", "kldiv_loss"}) {
    r.Add<PointwiseLoss, float, double>(type);
  }
}

}  // namespace oarlock
