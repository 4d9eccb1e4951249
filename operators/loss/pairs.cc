#include "kernels/loss/pairs.h"

#include "framework/op/registry.h"
#include "kernels/math/fold.h"

namespace oarlock {
namespace {

struct ElementPairLoss final : OperatorWithKernel {
  In a, b, label;
  Out saved, out;
  PairLoss kind;
  float bound = 0;

  void Describe(Schema& s) override {
    if (s.type() == "huber_loss") {
      s.Doc("Half the square of Y - X within delta of 0, and linear beyond.");
      kind = PairLoss::kHuber;
      s.Attr("delta", bound, 1).AtLeast(0);
      s.Input("X", a).Grad();
      s.Input("Y", b).Grad();
      s.Output("Residual", saved, "Y - X").Optional().Saved();
    } else if (s.type() == "modified_huber_loss") {
      s.Doc("With v = X (2 Y - 1): -4 v below -1, and else the square of max(0, 1 - v).");
      kind = PairLoss::kModifiedHuber;
      s.Input("X", a).Grad();
      s.Input("Y", label, "0 or 1").Saved();
      s.Output("IntermediateVal", saved, "v").Optional().Saved();
    } else if (s.type() == "rank_loss") {
      s.Doc("RankNet's loss: the cross entropy of sigmoid(Left - Right) and Label.");
      kind = PairLoss::kRank;
      s.Input("Left", a).Grad().Saved();
      s.Input("Right", b).Grad().Saved();
      s.Input("Label", label, "the chance that Left ranks higher").Saved();
    } else {
      s.Doc("max(0, margin - Label (X1 - X2)).");
      kind = PairLoss::kMarginRank;
      s.Attr("margin", bound, 0);
      s.Input("X1", a).Grad();
      s.Input("X2", b).Grad();
      s.Input("Label", label, "1 if X1 ranks higher, or else -1").Saved();
      s.Output("Activated", saved, "1 where the loss is above 0").Optional().Saved();
    }
    s.Output("Out", out).Grad();
  }
  void InferShape(ShapeContext& c) const override {
    for (const Slot slot : {b, label}) c.RequireNumel(slot, c.numel(a));
    const Dims& dims = c.dims(kind == PairLoss::kRank ? label : a);
    for (const Slot slot : {saved, out}) c.SetKeepingRows(slot, c.dtype(a), dims, a);
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(saved || kind == PairLoss::kRank, "it needs the saved output of the forward op");
    for (const Slot slot : {a, b, label, saved}) c.RequireNumel(slot, c.numel(out.grad));
    SetGradsLikeInputs(c);
  }
  template <class T>
  void Compute(Frame& f) const {
    f.ForEach(f.numel(a),
              PairLossValue<T>{kind, bound, f.Read<T>(a), f.Read<T>(b), f.Read<T>(label),
                               f.Write<T>(saved), f.Write<T>(out)},
              16);
  }
  template <class T>
  void Backward(Frame& f) const {
    const bool ranks = kind == PairLoss::kRank;
    f.ForEach(f.numel(out.grad),
              PairLossSlope<T>{kind, bound, ranks ? f.Read<T>(a) : nullptr,
                               ranks ? f.Read<T>(b) : nullptr, f.Read<T>(label), f.Read<T>(saved),
                               f.Read<T>(out.grad), f.Write<T>(a.grad), f.Write<T>(b.grad)},
              16);
  }
};

// Gives one number for each row of X and its row of Y, which may have just one.
struct RowComparison : OperatorWithKernel {
  In x, y;
  Out out;

  void CheckRows(const ShapeContext& c, Slot model) const {
    c.RequireRankAtLeast(model, 1);
    if (!y) return;
    c.RequireRankAtLeast(y, 1);
    const Dims& dims = c.dims(model);
    c.Require(y,
              Agree(c.dims(y).width(), dims.width()) &&
                  (c.dims(y)[0] == 1 || Agree(c.dims(y)[0], dims[0])),
              "must have 1 or ", dims[0], " rows of ", dims.width(), " elements");
  }
  void InferShape(ShapeContext& c) const override {
    CheckRows(c, x);
    c.Set(out, c.dtype(x), {c.dims(x)[0], 1}, c.lod(x));
  }
  int64_t YStep(const Frame& f) const { return y && f.dims(y)[0] == 1 ? 0 : 1; }
  // Has `write` give Y@GRAD a row for each of `rows`, and adds those up if Y has one.
  template <class T>
  void WriteYGrad(Frame& f, int64_t rows, FunctionRef<void(T*)> write) const {
    if (!y.grad || YStep(f) == 1) return write(f.Write<T>(y.grad));
    T* each = f.Scratch<T>(rows * f.numel(y));
    write(each);
    SumRows<T>(f, each, rows, f.numel(y), f.Write<T>(y.grad));
  }
};

struct RowDistance final : RowComparison {
  In inside, outside;
  Out gaps;
  float sigma = 0;  // 0 for plain squares

  void Describe(Schema& s) override {
    s.Input("X", x).Grad();
    s.Input("Y", y, "like X, or one row").Grad();
    s.Output("Out", out, "[rows, 1]").Grad();
    if (s.type() == "squared_l2_distance") {
      s.Doc("The sum of the squares of X - Y in each row.");
      s.Output("sub_result", gaps, "X - Y").Optional().Saved();
      return;
    }
    s.Doc(
        "The sum in each row of a loss of d = X - Y: (sigma d)^2 / 2 near 0, and of slope 1 "
        "beyond.");
    s.Attr("sigma", sigma, 1);
    Require(sigma != 0, "attribute sigma must not be 0");
    s.Input("InsideWeight", inside, "multiplies d").Optional().Saved();
    s.Input("OutsideWeight", outside, "multiplies each loss").Optional().Saved();
    s.Output("Diff", gaps, "d").Optional().Saved();
  }
  void InferShape(ShapeContext& c) const override {
    RowComparison::InferShape(c);
    for (const Slot slot : {inside, outside}) c.RequireNumel(slot, c.numel(x));
    c.Set(gaps, c.dtype(x), c.dims(x), c.lod(x));
  }
  void InferGradShape(ShapeContext& c) const override {
    CheckRows(c, gaps);
    for (const Slot slot : {x, inside, outside}) c.RequireNumel(slot, c.numel(gaps));
    c.RequireNumel(out.grad, c.dims(gaps)[0]);
    c.SetLike(x.grad, x ? x : gaps);
    c.SetLike(y.grad, y ? y : gaps);
  }
  template <class T>
  GapMeasure<T> Measure(const Frame& f) const {
    const T scale = T{sigma} * sigma;
    return sigma == 0 ? GapMeasure<T>{2, INFINITY}
                      : GapMeasure<T>{scale, 1 / scale, f.Read<T>(inside), f.Read<T>(outside)};
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t width = f.dims(x).width();
    f.Reduce(f.numel(out), width,
             RowGap<T>{{},
                       width,
                       YStep(f),
                       Measure<T>(f),
                       f.Read<T>(x),
                       f.Read<T>(y),
                       f.Write<T>(gaps),
                       f.Write<T>(out)});
  }
  template <class T>
  void Backward(Frame& f) const {
    WriteYGrad<T>(f, f.dims(gaps)[0], [&](T* dy) {
      f.ForEach(f.numel(gaps), RowGapGrad<T>{f.dims(gaps).width(), Measure<T>(f), f.Read<T>(gaps),
                                             f.Read<T>(out.grad), f.Write<T>(x.grad), dy});
    });
  }
};

struct CosSim final : RowComparison {
  Out x_norm, y_norm;

  void Describe(Schema& s) override {
    s.Doc("The cosine of the angle between each row of X and its row of Y.");
    s.Input("X", x).Grad().Saved();
    s.Input("Y", y, "like X, or one row").Grad().Saved();
    s.Output("Out", out, "[rows, 1]").Grad().Saved();
    s.Output("XNorm", x_norm, "the length of each row").Saved();
    s.Output("YNorm", y_norm).Saved();
  }
  void InferShape(ShapeContext& c) const override {
    RowComparison::InferShape(c);
    c.Set(x_norm, c.dtype(x), {c.dims(x)[0], 1});
    c.Set(y_norm, c.dtype(x), {c.dims(y)[0], 1});
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t width = f.dims(x).width();
    if (f.numel(out) == 0) f.context().Zero(f.Write<T>(y_norm), f.numel(y_norm));
    f.Reduce(f.numel(out), width,
             RowCosine<T>{{},
                          width,
                          YStep(f),
                          f.Read<T>(x),
                          f.Read<T>(y),
                          f.Write<T>(x_norm),
                          f.Write<T>(y_norm),
                          f.Write<T>(out)});
  }
  template <class T>
  void Backward(Frame& f) const {
    const NormedRows<T> xs{1, f.Read<T>(x), f.Read<T>(x_norm)};
    const NormedRows<T> ys{YStep(f), f.Read<T>(y), f.Read<T>(y_norm)};
    const auto write = [&](NormedRows<T> own, NormedRows<T> other, T* grad) {
      f.ForEach(f.numel(x), RowCosineGrad<T>{f.dims(x).width(), own, other, f.Read<T>(out),
                                             f.Read<T>(out.grad), grad});
    };
    if (x.grad) write(xs, ys, f.Write<T>(x.grad));
    if (y.grad) WriteYGrad<T>(f, f.dims(x)[0], [&](T* dy) { write(ys, xs, dy); });
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"huber_loss", "modified_huber_loss", "rank_loss", "margin_rank_loss"}) {
    r.Add<ElementPairLoss, float, double>(type);
  }
  r.Add<RowDistance, float, double>("smooth_l1_loss");
  r.Add<RowDistance, float, double>("squared_l2_distance");
  r.Add<CosSim, float, double>("cos_sim");
}

}  // namespace oarlock
