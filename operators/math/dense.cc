// Products of two tensors seen as matrices: mul, fc and the fusion of a layer.
#include "kernels/math/dense.h"

#include "framework/op/registry.h"
#include "operators/math/activation.h"

namespace oarlock {
namespace {

struct Dense final : OperatorWithKernel {
  In x, w, bias;
  Out out;
  int x_row_axes;
  int w_row_axes = 1;
  bool transposed = false;
  bool fused = false;
  Activation activation;

  void Describe(Schema& s) override {
    const bool mul = s.type() == "mul";
    s.Input(s.type() == "fc" ? "Input" : "X", x).Grad().Saved();
    s.Input(mul ? "Y" : "W", w).Grad().Saved();
    if (!mul) s.Input("Bias", bias, "a value for each column of the result").Optional().Grad();
    SlotSpec& result = s.Output("Out", out, "with the LoD of the first input").Grad();
    s.Ignore({"scale_y", "Scale_weights"});
    if (mul) {
      s.Doc("The product of X and Y, each flattened to a matrix.");
      s.Attr("x_num_col_dims", x_row_axes, 1, "the leading axes of X that count its rows")
          .Within(1, kMaxRank);
      s.Attr("y_num_col_dims", w_row_axes, 1, "likewise for Y").Within(1, kMaxRank);
    } else if (s.type() == "fc") {
      s.Doc("activation(Input * W + Bias), with Input flattened to a matrix.");
      s.Attr("in_num_col_dims", x_row_axes, 1, "the leading axes of Input that count its rows")
          .Within(1, kMaxRank);
      bool relu = false;
      s.Choice("activation_type", relu, {"", "relu"}, "");
      if (relu) activation.kind = Activation::kRelu;
    } else {
      DescribeFused(s);
    }
    if (SavedFor(activation) == Activation::kY) result.Saved();
  }

  void DescribeFused(Schema& s) {
    s.Doc(
        "activation(X * W + Bias). The `dense` fusion makes it from a product, an addition and an "
        "activation.");
    s.Attr("x_num_col_dims", x_row_axes, -1,
           "the leading axes of X that count its rows, or -1 for all but the last")
        .Within(-1, kMaxRank);
    fused = true;
    s.Attr("transpose_w", transposed, false);
    DescribeActivation(s, activation);
  }

  int RowAxes(const ShapeContext& c) const { return x_row_axes < 0 ? c.rank(x) - 1 : x_row_axes; }

  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, std::max(x_row_axes, 0) + 1);
    c.RequireRankAtLeast(w, w_row_axes + 1);
    if (transposed) c.RequireRank(w, 2);
    const Dims weights = transposed ? Dims{c.dims(w)[1], c.dims(w)[0]} : c.dims(w);
    const int64_t inputs = weights.Product(0, w_row_axes);
    c.Require(x, Agree(c.dims(x).Product(RowAxes(c), c.rank(x)), inputs), "must have ", inputs,
              " columns to multiply weights of dims ", weights);
    const Dims columns = weights.Slice(w_row_axes, weights.rank());
    c.RequireNumel(bias, columns.numel());
    c.SetKeepingRows(out, c.dtype(x), c.dims(x).Slice(0, RowAxes(c)).Concat(columns), x);
  }

  template <class T>
  DenseLayer<T> Layer(const Frame& f) const {
    const int64_t inputs = f.dims(x).Product(RowAxes(f), f.rank(x));
    const int64_t stored_columns = f.dims(w).Product(w_row_axes, f.rank(w));
    return {f.dims(x).Product(0, RowAxes(f)),
            inputs,
            transposed ? f.dims(w)[0] : stored_columns,
            f.Read<T>(x),
            {f.Read<T>(w), stored_columns, transposed, 0, f.tensor(w).buffer().get()},
            activation,
            fused};
  }

  template <class T>
  void Compute(Frame& f) const {
    Layer<T>(f).Forward(f, f.Read<T>(bias), f.Write<T>(out));
  }

  template <class T>
  void Backward(Frame& f) const {
    Require(!GradientNeedsX(activation), "this activation cannot be fused into a gradient");
    Require(bias || !bias.grad, "input Bias is missing");
    Layer<T>(f).Backward(f, f.Read<T>(out), f.Read<T>(out.grad), f.Write<T>(x.grad),
                         f.Write<T>(w.grad), f.Write<T>(bias.grad));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"mul", "fc", "fused_dense"})
    r.Add<Dense, float, double>(type).With(Library::kOneDnn);
}

}  // namespace oarlock
