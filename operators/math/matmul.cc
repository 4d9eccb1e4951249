// Products of batches of matrices.
#include "framework/op/registry.h"
#include "kernels/math/fold.h"
#include "kernels/math/gemm.h"
#include "kernels/math/gemm_parts.h"
#include "kernels/math/integer_product.h"
#include "kernels/tensor/strided_copy.h"

namespace oarlock {
namespace {

// An operand as a batch of matrices of [rows, columns], after transposing.
struct Operand {
  Dims batch;
  int64_t rows;
  int64_t columns;
  bool transposed;

  // A single matrix may repeat for the whole batch.
  MatrixRef Ref(const void* data, bool repeats) const {
    return {data, transposed ? rows : columns, transposed, repeats ? 0 : rows * columns};
  }
};

MatrixRef Flipped(MatrixRef matrix) {
  matrix.transposed = !matrix.transposed;
  return matrix;
}

struct Matmul final : OperatorWithKernel {
  In x, y;
  Out out;
  bool transpose_x = false;
  bool transpose_y = false;
  float alpha = 1;
  int64_t heads = 1;
  bool transposes_vectors = false;
  bool y_is_parameter = false;

  void Describe(Schema& s) override {
    s.Doc("The products of the matrices in the last two axes of X and Y. Other axes broadcast.");
    s.Input("X", x).Grad().Saved();
    s.Input("Y", y).Grad().Saved();
    s.Output("Out", out).Grad();
    if (s.type() == "matmul") {
      s.Attr("transpose_X", transpose_x, false);
      s.Attr("transpose_Y", transpose_y, false);
      s.Attr("alpha", alpha, 1, "multiplies the result");
      s.Attr("head_number", heads, 1,
             "the inner axis is cut into this many parts, whose products stand side by side")
          .AtLeast(1);
      transposes_vectors = true;
    } else if (s.type() == "matmul_v2") {
      s.Attr("trans_x", transpose_x, false);
      s.Attr("trans_y", transpose_y, false);
    }
    if (s.site().program == nullptr || s.desc()->Input("Y").empty()) return;
    const VarDesc* declared = s.site().program->FindVar(s.site().block, s.desc()->Input("Y")[0]);
    y_is_parameter = declared != nullptr && declared->persistable;
  }

  // A vector is a row on the left, and a column on the right.
  Operand OperandOf(const ShapeContext& c, bool left) const {
    const Dims& dims = c.dims(left ? x : y);
    const int rank = dims.rank();
    const bool transposed = (left ? transpose_x : transpose_y) && (rank > 1 || transposes_vectors);
    Operand operand{dims.Slice(0, std::max(rank - 2, 0)), rank > 1 ? dims[rank - 2] : 1,
                    dims.back(), transposed};
    if (transposed != (rank == 1 && !left)) std::swap(operand.rows, operand.columns);
    return operand;
  }

  // Gives both operands a batch of the same rank, and returns the one that they broadcast to.
  Dims Align(const ShapeContext& c, Operand& a, Operand& b) const {
    while (a.batch.rank() < b.batch.rank()) a.batch.Insert(0, 1);
    while (b.batch.rank() < a.batch.rank()) b.batch.Insert(0, 1);
    Dims batch = a.batch;
    for (int axis = 0; axis < batch.rank(); ++axis) {
      const int64_t other = b.batch[axis];
      c.Require(y, Agree(batch[axis], other) || batch[axis] == 1 || other == 1,
                "must broadcast against dims ", c.dims(x));
      batch[axis] = batch[axis] == 1 ? other : other == 1 ? batch[axis] : Known(batch[axis], other);
    }
    return batch;
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    c.RequireRankAtLeast(y, 1);
    Operand a = OperandOf(c, true);
    Operand b = OperandOf(c, false);
    c.Require(y, Agree(a.columns, b.rows), "must have ", a.columns,
              transpose_y ? " columns" : " rows", " to multiply X");
    Dims dims = Align(c, a, b);
    if (c.rank(x) > 1 || a.rows != 1) dims.push_back(a.rows);
    c.Require(x, a.columns < 0 || a.columns % heads == 0, "must divide into ", heads, " heads");
    if (c.rank(y) > 1 || b.columns != 1 || heads > 1) dims.push_back(DimMul(b.columns, heads));
    c.SetKeepingRows(out, c.dtype(x), dims, x);
  }

  template <class T>
  static MatrixRef Spread(Frame& f, const Operand& operand, const Dims& batch, const T* data) {
    if (operand.batch == batch || operand.batch.numel() == 1)
      return operand.Ref(data, operand.batch != batch);
    const Dims size{operand.rows * operand.columns};
    T* copy = f.Scratch<T>(batch.Concat(size).numel());
    BroadcastCopy(f, sizeof(T), operand.batch.Concat(size), data, batch.Concat(size), copy);
    return operand.Ref(copy, false);
  }

  // Many matrices against one make a single tall product.
  template <class T>
  GemmArgs Product(Frame& f, Operand& a, Operand& b, Dims& batch) const {
    a = OperandOf(f, true);
    b = OperandOf(f, false);
    if (b.batch.numel() == 1 && !a.transposed) {
      a.rows *= a.batch.numel();
      a.batch = b.batch = {};
    }
    batch = Align(f, a, b);
    GemmArgs args{kTypeOf<T>,
                  a.rows,
                  b.columns,
                  a.columns,
                  Spread(f, a, batch, f.Read<T>(x)),
                  Spread(f, b, batch, f.Read<T>(y)),
                  nullptr,
                  b.columns,
                  a.rows * b.columns,
                  batch.numel(),
                  alpha};
    if (y_is_parameter && b.batch.empty()) args.b.owner = f.tensor(y).buffer().get();
    return args;
  }

  template <class T>
  void Compute(Frame& f) const {
    Operand a{};
    Operand b{};
    Dims batch;
    GemmArgs args = Product<T>(f, a, b, batch);
    args.c = f.Write<T>(out);
    if constexpr (std::is_integral_v<T>) {
      args.b.owner = nullptr;
      f.ForEach(f.numel(out), IntegerProduct<T>{args}, 4 + args.k);
    } else if (heads == 1) {
      Gemm(f, args);
    } else {
      ByHeads<T>(f, args);
    }
  }

  template <class T>
  void ByHeads(Frame& f, GemmArgs args) const {
    args.k /= heads;
    args.c_stride *= heads;
    args.c_batch_stride *= heads;
    for (int64_t head = 0; head < heads && f.numel(out) > 0; ++head) {
      Gemm(f, args);
      args.a = From(args.a, args.dtype, 0, args.k);
      args.b = From(args.b, args.dtype, args.k, 0);
      args.c = static_cast<T*>(args.c) + args.n;
    }
  }

  // The gradient of an operand is left * right, summed over `terms` and where the operand repeated.
  template <class T>
  void GradientOf(Frame& f, const Operand& operand, const Dims& batch, MatrixRef left,
                  MatrixRef right, int64_t terms, T* grad) const {
    if (grad == nullptr) return;
    const Dims size{operand.rows * operand.columns};
    T* whole = operand.batch == batch ? grad : f.Scratch<T>(batch.Concat(size).numel());
    GemmArgs args{kTypeOf<T>, operand.rows,    operand.columns, terms,         left, right,
                  whole,      operand.columns, size[0],         batch.numel(), alpha};
    if (operand.transposed) {
      std::swap(args.m, args.n);
      args.a = Flipped(right);
      args.b = Flipped(left);
      args.c_stride = args.n;
    }
    Gemm(f, args);
    if (whole != grad)
      FoldTo(f, Fold::kSum, whole, batch.Concat(size), operand.batch.Concat(size), grad);
  }

  template <class T>
  void Backward(Frame& f) const {
    Require(heads == 1, "attribute head_number above 1 has no gradient");
    Operand a{};
    Operand b{};
    Dims batch;
    const GemmArgs args = Product<T>(f, a, b, batch);
    const MatrixRef dout{f.Read<T>(out.grad), args.n, false, args.m * args.n};
    GradientOf(f, a, batch, dout, Flipped(args.b), args.n, f.Write<T>(x.grad));
    GradientOf(f, b, batch, Flipped(args.a), dout, args.m, f.Write<T>(y.grad));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Matmul, float, double>("matmul").With(Library::kOneDnn);
  r.Add<Matmul, float, double>("bmm").With(Library::kOneDnn);
  r.Add<Matmul, float, double, int32_t, int64_t>("matmul_v2").With(Library::kOneDnn);
}

}  // namespace oarlock
