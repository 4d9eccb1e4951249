// Small ops that are a product and a little more.
#include "framework/op/registry.h"
#include "kernels/math/activation.h"
#include "kernels/math/binary.h"
#include "kernels/math/fold.h"
#include "kernels/math/gemm.h"
#include "kernels/tensor/strided_copy.h"

namespace oarlock {
namespace {

// out[r] = the sum over j of x[r, j] * y[r, j]
template <class T>
void DotRows(Frame& f, const T* x, const T* y, int64_t rows, int64_t width, T* out) {
  T* products = f.Scratch<T>(rows * width);
  ApplyBinary(f, Binary::kMul, x, y, products, rows * width);
  FoldAxis<T>(f, Fold::kSum, products, {rows, width, 1}, out);
}

// x of `dims` and y of `y_dims` repeat to fill `box`, and out is their product.
template <class T>
void MultiplySpread(Frame& f, const Dims& box, const T* x, const Dims& dims, const T* y,
                    const Dims& y_dims, T* out) {
  T* spread = f.Scratch<T>(box.numel());
  BroadcastCopy(f, sizeof(T), dims, x, box, out);
  BroadcastCopy(f, sizeof(T), y_dims, y, box, spread);
  ApplyBinary<T>(f, Binary::kMul, out, spread, out, box.numel());
}

struct Dot final : OperatorWithKernel {
  In x, y;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("The dot product of two vectors, or of each pair of rows.");
    s.Input("X", x).Grad().Saved();
    s.Input("Y", y, "dims of X").Grad().Saved();
    s.Output("Out", out, "dims of X without the last").Grad();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    c.RequireDims(y, c.dims(x));
    c.SetKeepingRows(out, c.dtype(x), c.dims(x).Slice(0, c.rank(x) - 1), x);
  }
  template <class T>
  void Compute(Frame& f) const {
    DotRows(f, f.Read<T>(x), f.Read<T>(y), f.numel(out), f.dims(x).back(), f.Write<T>(out));
  }
  template <class T>
  void Backward(Frame& f) const {
    const Dims box{f.numel(out.grad), f.dims(x).back()};
    for (const auto& [grad, other] : {std::pair(x.grad, y), std::pair(y.grad, x)}) {
      if (grad)
        MultiplySpread(f, box, f.Read<T>(other), box, f.Read<T>(out.grad), box.With(1, 1),
                       f.Write<T>(grad));
    }
  }
};

struct AddMm final : OperatorWithKernel {
  In input, x, y;
  Out out;
  float alpha, beta;

  void Describe(Schema& s) override {
    s.Doc("Beta * Input + Alpha * X * Y.");
    s.Input("X", x, "[m, k]").Grad().Saved();
    s.Input("Y", y, "[k, n]").Grad().Saved();
    s.Input("Input", input, "broadcasts to [m, n]").Grad();
    s.Output("Out", out).Grad();
    s.Attr("Alpha", alpha, 1);
    s.Attr("Beta", beta, 1);
  }
  Dims InputDims(const ShapeContext& c) const {
    return Dims::Filled(2 - c.rank(input), 1).Concat(c.dims(input));
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 2);
    c.RequireDims(y, {c.dims(x)[1], kUnknown});
    const Dims dims{c.dims(x)[0], c.dims(y)[1]};
    const auto fits = [&](int axis) {
      return InputDims(c)[axis] == 1 || Agree(InputDims(c)[axis], dims[axis]);
    };
    c.Require(input, c.rank(input) <= 2 && fits(0) && fits(1), "must broadcast to ", dims);
    c.SetKeepingRows(out, c.dtype(x), dims, x);
  }
  template <class T>
  void Product(Frame& f, Slot result, int64_t terms, MatrixRef a, MatrixRef b,
               bool accumulate = false) const {
    if (!result) return;
    const Dims& dims = f.dims(result);
    Gemm(f, {kTypeOf<T>, dims[0], dims[1], terms, a, b, f.Write<T>(result), dims[1], 0, 1, alpha,
             accumulate});
  }
  template <class T>
  void Compute(Frame& f) const {
    BroadcastCopy(f, sizeof(T), InputDims(f), f.Read<T>(input), f.dims(out), f.Write<T>(out));
    Activate(f, Activation::Scale(beta), f.Read<T>(out), f.Write<T>(out), f.numel(out));
    Product<T>(f, out, f.dims(x)[1], Matrix(f.Read<T>(x), f.dims(x)[1]),
               Matrix(f.Read<T>(y), f.dims(y)[1]), true);
  }
  template <class T>
  void Backward(Frame& f) const {
    const Dims dims{f.dims(x)[0], f.dims(y)[1]};
    f.RequireDims(out.grad, dims);
    const T* dout = f.Read<T>(out.grad);
    Product<T>(f, x.grad, dims[1], Matrix(dout, dims[1]), Transposed(f.Read<T>(y), dims[1]));
    Product<T>(f, y.grad, dims[0], Transposed(f.Read<T>(x), f.dims(x)[1]), Matrix(dout, dims[1]));
    if (!input.grad) return;
    FoldTo(f, Fold::kSum, dout, dims, InputDims(f), f.Write<T>(input.grad));
    Activate(f, Activation::Scale(beta), f.Read<T>(input.grad), f.Write<T>(input.grad),
             f.numel(input.grad));
  }
};

// A dense layer over the outer products of the rows.
struct BilinearProduct final : OperatorWithKernel {
  In x, y, weight, bias;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("Out[r, i] = X[r] * Weight[i] * Y[r] + Bias[i].");
    s.Input("X", x, "[rows, m]").Grad().Saved();
    s.Input("Y", y, "[rows, n]").Grad().Saved();
    s.Input("Weight", weight, "[size, m, n]").Grad().Saved();
    s.Input("Bias", bias, "[1, size]").Optional().Grad();
    s.Output("Out", out, "[rows, size]").Grad();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 2);
    c.RequireDims(y, {c.dims(x)[0], kUnknown});
    c.RequireDims(weight, {kUnknown, c.dims(x)[1], c.dims(y)[1]});
    c.RequireNumel(bias, c.dims(weight)[0]);
    c.SetKeepingRows(out, c.dtype(x), {c.dims(x)[0], c.dims(weight)[0]}, x);
  }
  void InferGradShape(ShapeContext& c) const override {
    OperatorWithKernel::InferGradShape(c);
    if (!bias) c.Set(bias.grad, c.dtype(x), {1, c.dims(weight)[0]});
  }
  Dims Box(const Frame& f) const { return f.dims(weight).With(0, f.dims(x)[0]); }
  template <class T>
  T* OuterProducts(Frame& f) const {
    T* outer = f.Scratch<T>(Box(f).numel());
    MultiplySpread(f, Box(f), f.Read<T>(x), Box(f).With(2, 1), f.Read<T>(y), Box(f).With(1, 1),
                   outer);
    return outer;
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t pairs = f.dims(weight).width();
    const Dims& dims = f.dims(out);
    Gemm(f,
         {kTypeOf<T>, dims[0], dims[1], pairs, Matrix(OuterProducts<T>(f), pairs),
          Transposed(f.Read<T>(weight), pairs), f.Write<T>(out), dims[1]},
         f.Read<T>(bias));
  }
  template <class T>
  void Backward(Frame& f) const {
    const Dims box = Box(f);
    const int64_t size = f.dims(weight)[0];
    const T* dout = f.Read<T>(out.grad);
    if (bias.grad) SumRows(f, dout, box[0], size, f.Write<T>(bias.grad));
    if (weight.grad)
      Gemm(f, size, box.width(), box[0], Transposed(dout, size),
           Matrix(OuterProducts<T>(f), box.width()), f.Write<T>(weight.grad));
    T* douter = f.Scratch<T>(box.numel());
    T* terms = f.Scratch<T>(box.numel());
    Gemm(f, box[0], box.width(), size, Matrix(dout, size), Matrix(f.Read<T>(weight), box.width()),
         douter);
    for (const auto& [grad, other, axis] : {std::tuple(x.grad, y, 1), std::tuple(y.grad, x, 2)}) {
      if (!grad) continue;
      MultiplySpread<T>(f, box, douter, box, f.Read<T>(other), box.With(axis, 1), terms);
      FoldTo<T>(f, Fold::kSum, terms, box, box.With(3 - axis, 1), f.Write<T>(grad));
    }
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Dot, float, double>("dot");
  r.Add<AddMm, float, double>("addmm").With(Library::kOneDnn);
  r.Add<BilinearProduct, float, double>("bilinear_tensor_product").With(Library::kOneDnn);
}

}  // namespace oarlock
