// Reductions that apply a function before and after they fold.
#include <cmath>
#include <limits>

#include "framework/op/registry.h"
#include "kernels/math/activation.h"
#include "operators/math/reduction.h"
#include "operators/math/sparse_input.h"

namespace oarlock {
namespace {

struct LogSumExp final : ReductionOperator {
  void Describe(Schema& s) override {
    s.Doc("log(sum(exp(x))) over some axes, without overflow.");
    DescribeSlots(s, true, true);
    DescribeAxes(s, "axis", "keepdim", "reduce_all", {0});
  }

  template <class T>
  void ShiftedExp(Frame& f, const T* shift, T* result) const {
    Spread(f, Binary::kSub, f.Read<T>(x), shift, result);
    Activate(f, {Activation::kExp}, result, result, f.numel(x));
  }

  template <class T>
  void Compute(Frame& f) const {
    constexpr double kLargest = std::numeric_limits<T>::max();
    const int64_t count = f.numel(out);
    T* peak = f.Scratch<T>(count);
    T* terms = f.Scratch<T>(f.numel(x));
    T* result = f.Write<T>(out);
    FoldInto(f, Fold::kMax, f.Read<T>(x), peak);
    Activate(f, {Activation::kClip, -kLargest, kLargest}, peak, peak, count);
    ShiftedExp(f, peak, terms);
    FoldInto(f, Fold::kSum, terms, result);
    Activate(f, {Activation::kLog}, result, result, count);
    ApplyBinary(f, Binary::kAdd, result, peak, result, count);
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    T* grad = f.Write<T>(x.grad);
    ShiftedExp(f, f.Read<T>(out), grad);
    Spread(f, Binary::kMul, grad, f.Read<T>(out.grad), grad);
  }
};

struct PNorm final : ReductionOperator {
  double order = 2;
  double epsilon = 1e-12;

  void Describe(Schema& s) override {
    DescribeSlots(s, true, true);
    if (s.type() == "frobenius_norm") {
      s.Doc("The root of the sum of squares over some axes.");
      s.Only("out_dtype", -1);
      s.Ignore({"in_dtype"});
      return DescribeAxes(s, "dim", "keep_dim", "reduce_all", {0});
    }
    s.Doc("sum(|x|^porder)^(1 / porder) along an axis.");
    DescribeAxes(s, "axis", "keepdim", "asvector", {-1});
    s.Attr("porder", order, 2,
           "0 counts the values that are not 0; inf and -inf take the largest and smallest |x|");
    s.Attr("epsilon", epsilon, 1e-12, "added to the norm in the gradient");
  }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t count = f.numel(x);
    const T* values = f.Read<T>(x);
    T* result = f.Write<T>(out);
    if (order == 1 || order == 2) {
      FoldInto(f, order == 1 ? Fold::kSumOfSizes : Fold::kSumOfSquares, values, result);
      if (order == 2) Activate(f, {Activation::kSqrt}, result, result, f.numel(out));
      return;
    }
    T* terms = f.Scratch<T>(count);
    Activate(f, {order == 0 ? Activation::kSign : Activation::kAbs}, values, terms, count);
    if (order == 0) return FoldInto(f, Fold::kSumOfSizes, terms, result);
    if (std::isinf(order)) return FoldInto(f, order > 0 ? Fold::kMax : Fold::kMin, terms, result);
    Activate(f, {Activation::kPow, order}, terms, terms, count);
    FoldInto(f, Fold::kSum, terms, result);
    Activate(f, {Activation::kPow, 1 / order}, result, result, f.numel(out));
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const int64_t count = f.numel(x);
    const T* values = f.Read<T>(x);
    T* grad = f.Write<T>(x.grad);
    if (order == 0) return f.context().Zero(grad, count);
    Activate(f, {Activation::kAbs}, values, grad, count);
    if (std::isinf(order)) {
      Spread(f, Binary::kSame, grad, f.Read<T>(out), grad);
    } else {
      T* norms = f.Scratch<T>(f.numel(out));
      Activate(f, Activation::Scale(1, epsilon), f.Read<T>(out), norms, f.numel(out));
      Spread(f, Binary::kDiv, grad, norms, grad);
      Activate(f, {Activation::kPow, order - 1}, grad, grad, count);
    }
    Spread(f, Binary::kMul, grad, f.Read<T>(out.grad), grad);
    ActivateGrad<T>(f, {Activation::kAbs}, values, nullptr, grad, grad, count);
  }
};

struct TotalNorm final : ReductionOperator {
  bool squares;

  void Describe(Schema& s) override {
    squares = s.type() == "squared_l2_norm";
    s.Doc(squares ? "The sum of the squares of all values." : "The sum of |x| over all values.");
    s.Input("X", x).Grad().Saved().Sparse();
    s.Output("Out", out).Grad();
    scalar = squares ? Dims{1} : ScalarDims(s, "Out");
  }

  template <class T>
  void Compute(Frame& f) const {
    const InputValues<T> values = ReadMerged<T>(f, x, {}, false);
    FoldAll(f, squares ? Fold::kSumOfSquares : Fold::kSumOfSizes, values.data, values.count,
            f.Write<T>(out));
  }
  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    T* grad = f.Write<T>(x.grad);
    Activate(f, squares ? Activation::Scale(2) : Activation{Activation::kSign}, f.Read<T>(x), grad,
             f.numel(x));
    Spread(f, Binary::kMul, grad, f.Read<T>(out.grad), grad);
  }
};

struct ClipByNorm final : OperatorWithKernel {
  In x;
  Out out;
  double limit;

  void Describe(Schema& s) override {
    s.Doc("Scales X down, if need be, so that its Euclidean norm is at most max_norm.");
    s.Input("X", x).Sparse();
    s.Output("Out", out).Sparse();
    s.Attr("max_norm", limit, 1).Required();
    Require(limit > 0, "attribute max_norm must be above 0, but is ", limit);
  }
  void InferShape(ShapeContext& c) const override { SetLikeMerged(c, out, x, false); }

  template <class T>
  void Compute(Frame& f) const {
    const InputValues<T> values = ReadMerged<T>(f, x, out, false);
    T* excess = f.Scratch<T>(1);
    FoldAll(f, Fold::kSumOfSquares, values.data, values.count, excess);
    for (const Activation& step : {Activation{Activation::kSqrt}, Activation::Scale(1 / limit),
                                   Activation{Activation::kClip, 1, INFINITY}}) {
      Activate(f, step, excess, excess, 1);
    }
    ApplyBinary(f, Binary::kDiv, Walk({values.count}, {1}, {0}), values.data, excess,
                f.Write<T>(out));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<LogSumExp, float, double>("logsumexp");
  r.Add<PNorm, float, double>("p_norm");
  r.Add<PNorm, float, double>("frobenius_norm");
  r.Add<TotalNorm, float, double>("l1_norm");
  r.Add<TotalNorm, float, double>("squared_l2_norm");
  r.Add<ClipByNorm, float, double>("clip_by_norm");
}

}  // namespace oarlock
