// Ops that work along one axis of channels.
#include "kernels/nn/channelwise.h"

#include "kernels/math/activation.h"
#include "kernels/math/binary.h"
#include "kernels/math/fold.h"
#include "operators/nn/image_format.h"

namespace oarlock {
namespace {

struct Prelu final : OperatorWithKernel {
  enum class Mode : uint8_t { kAll, kChannel, kElement };

  In x, alpha;
  Out out;
  Mode mode;
  std::string format;

  void Describe(Schema& s) override {
    s.Doc("X where it is positive, and Alpha * X elsewhere.");
    s.Choice("mode", mode, {"all", "channel", "element"}, "all",
             "one slope, one for each channel, or one for each value of a row");
    s.Attr("data_format", format, "NCHW",
           "channels are axis 1 if it starts with NC, or else the last");
    Require(format.starts_with("NC") || format.ends_with('C'),
            "attribute data_format must be like NCHW or NHWC, but is ", Quoted(format));
    s.Input("X", x).Grad().Saved();
    s.Input("Alpha", alpha).Grad().Saved();
    s.Output("Out", out, "dims and LoD of X").Grad();
  }

  AxisView View(const ShapeContext& c) const {
    if (mode == Mode::kAll) return {1, 1, c.numel(x)};
    c.RequireRankAtLeast(x, mode == Mode::kChannel ? 2 : 1);
    if (mode == Mode::kElement) return {c.dims(x)[0], c.dims(x).width(), 1};
    return Around(c.dims(x), format.starts_with("NC") ? 1 : -1);
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireNumel(alpha, View(c).size);
    c.SetLike(out, x);
  }

  template <class T>
  void Slope(Frame& f, const T* factor, T* result) const {
    const AxisView view = View(f);
    if (view.inner == 1) {
      f.ForEach(f.numel(x),
                SlopeBelowZero<T, true>{view.size, view.size, f.Read<T>(alpha), f.Read<T>(x),
                                        factor, result},
                1);
    } else {
      f.ForEach(f.numel(x),
                SlopeBelowZero<T, false>{view.inner, view.size, f.Read<T>(alpha), f.Read<T>(x),
                                         factor, result},
                1);
    }
  }

  template <class T>
  void Compute(Frame& f) const {
    Slope(f, f.Read<T>(x), f.Write<T>(out));
  }

  template <class T>
  void Backward(Frame& f) const {
    if (alpha.grad) {
      const AxisView view = View(f);
      T* terms = x.grad ? f.Write<T>(x.grad) : f.Scratch<T>(f.numel(x));
      f.ForEach(f.numel(x), SlopeGradTerms<T>{f.Read<T>(x), f.Read<T>(out.grad), terms}, 1);
      FoldTo(f, Fold::kSum, terms, {view.outer, view.size, view.inner}, {1, view.size, 1},
             f.Write<T>(alpha.grad));
    }
    if (x.grad) Slope(f, f.Read<T>(out.grad), f.Write<T>(x.grad));
  }
};

struct Maxout final : OperatorWithKernel {
  In x;
  Out out;
  int64_t groups, axis;

  void Describe(Schema& s) override {
    s.Doc("The maximum of each run of neighbouring channels.");
    s.Attr("groups", groups, 2, "the channels in a run").AtLeast(1);
    s.Attr("axis", axis, 1, "of the channels");
    s.Input("X", x).Grad().Saved();
    s.Output("Out", out).Grad().Saved();
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 2);
    const int at = c.dims(x).Axis(axis);
    const int64_t channels = c.dims(x)[at];
    c.Require(x, channels == kUnknown || channels % groups == 0,
              "must have channels that divide into runs of ", groups);
    c.SetKeepingRows(out, c.dtype(x),
                     c.dims(x).With(at, channels == kUnknown ? kUnknown : channels / groups), x);
  }

  template <class T>
  void Compute(Frame& f) const {
    const AxisView view = Around(f.dims(out), axis);
    FoldAxis(f, Fold::kMax, f.Read<T>(x), {view.outer * view.size, groups, view.inner},
             f.Write<T>(out));
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    f.ForEach(f.numel(out),
              MaxoutGrad<T>{Around(f.dims(out), axis).inner, groups, f.Read<T>(x), f.Read<T>(out),
                            f.Read<T>(out.grad), f.Write<T>(x.grad)},
              4 * groups);
  }
};

struct Lrn final : OperatorWithKernel {
  In x;
  Out out, base;
  ImageFormat format;
  int64_t size;
  float k, alpha, beta;

  void Describe(Schema& s) override {
    s.Doc("X / (k + alpha * the sum of the squares of n neighbouring channels) ^ beta.");
    s.Attr("n", size, 5).AtLeast(1);
    Require(size % 2 == 1, "attribute n must be odd, but is ", size);
    s.Attr("k", k, 2).AtLeast(0);
    s.Attr("alpha", alpha, 1e-4F).AtLeast(0);
    s.Attr("beta", beta, 0.75F).AtLeast(0);
    format.Describe(s, "data_format");
    s.Input("X", x, "[N, C, H, W], or as data_format says").Grad().Saved();
    s.Output("Out", out, "dims and LoD of X").Grad().Saved();
    s.Output("MidOut", base, "what is raised to beta").Saved();
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 4);
    c.SetLike(out, x);
    c.Set(base, c.dtype(x), c.dims(x));
  }

  template <class T>
  void SumNear(Frame& f, T start, T scale, const T* terms, T* sums) const {
    const AxisView view = Around(f.dims(x), format.nchw() ? 1 : 3);
    const int64_t reach = std::min(size / 2, view.size);
    ForEachRun(
        f, f.numel(x),
        SumNearChannels<T>{view.size * view.inner, view.inner, reach, start, scale, terms, sums},
        1 + reach);
  }
  // result = factor / MidOut ^ beta
  template <class T>
  void Damp(Frame& f, Slot factor, T* result) const {
    Activate(f, {Activation::kPow, -beta}, f.Read<T>(base), result, f.numel(x));
    ApplyBinary(f, Binary::kMul, result, f.Read<T>(factor), result, f.numel(x));
  }

  template <class T>
  void Compute(Frame& f) const {
    T* y = f.Write<T>(out);
    Activate(f, {Activation::kSquare}, f.Read<T>(x), y, f.numel(x));
    SumNear<T>(f, k, alpha, y, f.Write<T>(base));
    Damp(f, x, y);
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const int64_t count = f.numel(x);
    T* dx = f.Write<T>(x.grad);
    T* through = f.Scratch<T>(count);
    ApplyBinary(f, Binary::kMul, f.Read<T>(out.grad), f.Read<T>(out), dx, count);
    ApplyBinary(f, Binary::kDiv, dx, f.Read<T>(base), dx, count);
    SumNear<T>(f, 0, T{-2} * alpha * beta, dx, through);
    ApplyBinary(f, Binary::kMul, through, f.Read<T>(x), through, count);
    Damp(f, out.grad, dx);
    ApplyBinary(f, Binary::kAdd, dx, through, dx, count);
  }
};

struct UnitLength final : OperatorWithKernel {
  In x;
  Out out, length;
  int64_t axis;
  float epsilon;

  void Describe(Schema& s) override {
    s.Doc("Divides X by its Euclidean length along one axis.");
    s.Attr("axis", axis, 1);
    s.Attr("epsilon", epsilon, 1e-10F, "added to the sum of squares").AtLeast(0);
    s.Input("X", x).Grad().Saved();
    s.Output("Out", out, "dims and LoD of X").Grad();
    s.Output("Norm", length, "the lengths").Saved();
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    c.SetLike(out, x);
    c.Set(length, c.dtype(x), c.dims(x).With(c.dims(x).Axis(axis), 1));
  }

  template <class T>
  void Divide(Frame& f, const T* dots, T* result) const {
    const AxisView view = Around(f.dims(x), axis);
    f.ForEach(f.numel(x), DivideByLength<T>{view.size * view.inner, view.inner, f.Read<T>(x),
                                            f.Read<T>(length), f.Read<T>(out.grad), dots, result});
  }

  template <class T>
  void Compute(Frame& f) const {
    FoldAxis(f, Fold::kSumOfSquares, f.Read<T>(x), Around(f.dims(x), axis), f.Write<T>(length));
    f.ForEach(f.numel(length), RootPlusEpsilon<T>{epsilon, f.Write<T>(length)});
    Divide<T>(f, nullptr, f.Write<T>(out));
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    T* dx = f.Write<T>(x.grad);
    T* dots = f.Scratch<T>(f.numel(length));
    f.ForEach(f.numel(x), LengthGradTerms<T>{f.Read<T>(x), f.Read<T>(out.grad), dx}, 1);
    FoldAxis(f, Fold::kSum, dx, Around(f.dims(x), axis), dots);
    Divide(f, dots, dx);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Prelu, float, double>("prelu");
  r.Add<Maxout, float, double>("maxout");
  r.Add<Lrn, float, double>("lrn");
  r.Add<UnitLength, float, double>("norm");
}

}  // namespace oarlock
