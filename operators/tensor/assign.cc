// Ops that pass on a whole value, or facts about it.
#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "kernels/tensor/cast.h"
#include "operators/tensor/arguments.h"
#include "operators/tensor/reversed.h"

namespace oarlock {
namespace {

struct Assign final : OperatorBase {
  In x;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("A copy of a tensor, a SelectedRows or a tensor array.");
    s.Input("X", x).Grad().AnyKind();
    s.Output("Out", out).Grad().AnyKind();
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      builder.Emit(Reversed("assign", forward));
    });
  }
  void InferShape(ShapeContext& c) const override {
    if (c.variable(x).has_tensor()) return c.SetLike(out, x);
    if (out) c.mutable_variable(out) = c.variable(x);
  }
  void Run(Frame& f) const override {
    if (out) f.Assign(f.mutable_variable(out), f.variable(x));
  }
};

struct CastOp final : OperatorWithKernel {
  In x;
  Out out;
  DataType dtype;

  void Describe(Schema& s) override {
    s.Doc("Converts to another element type. Floats become integers by truncation.");
    s.Input("X", x).Grad().AnyType().Sparse();
    s.Output("Out", out).Grad().AnyType().Sparse();
    s.Attr("out_dtype", dtype, DataType::kFloat32).Required().AtLeast(0);
    s.Ignore({"in_dtype"});
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      const DataType source =
          builder.program().FindVar(builder.block(), forward.OnlyInput("X"))->type.dtype;
      builder.Emit(Reversed("cast", forward,
                            {{"in_dtype", forward.attrs.at("out_dtype")}, {"out_dtype", source}}));
    });
  }
  bool KeepsLayout(const ShapeContext& c) const override { return !c.is_sparse(x); }
  void InferShape(ShapeContext& c) const override {
    if (c.is_sparse(x)) return c.SetSparse(out, dtype, c.dims(x), c.sparse(x).height);
    c.Set(out, dtype, c.dims(x), c.lod(x));
  }
  void Compute(Frame& f) const {
    if (f.is_sparse(x)) f.context().Copy(f.WriteRows(out), f.ReadRows(x), f.dims(x)[0]);
    Cast(f, f.dtype(x), f.ReadBytes(x), dtype, f.WriteBytes(out), f.numel(x));
  }
};

struct Measure final : OperatorWithKernel {
  In x;
  Out out;
  DataType dtype;
  Dims scalar;

  void Describe(Schema& s) override {
    dtype = s.type() == "shape"  ? DataType::kInt32
            : s.type() == "size" ? DataType::kInt64
                                 : DataType::kBool;
    s.Doc(dtype == DataType::kInt32   ? "The dims of a tensor, as int32."
          : dtype == DataType::kInt64 ? "The number of elements, as int64."
                                      : "Whether a tensor has no elements.");
    s.Input(dtype == DataType::kBool ? "X" : "Input", x).ShapeOnly().Sparse();
    s.Output("Out", out).AnyType();
    scalar = ScalarDims(s, "Out");
  }
  void InferShape(ShapeContext& c) const override {
    c.Set(out, dtype, dtype == DataType::kInt32 ? Dims{c.rank(x)} : scalar);
  }
  void Compute(Frame& f) const {
    if (dtype == DataType::kBool) {
      *f.Write<bool>(out) = f.numel(x) == 0;
    } else if (dtype == DataType::kInt64) {
      *f.Write<int64_t>(out) = f.numel(x);
    } else {
      for (int64_t size : f.dims(x)) f.Require(x, size <= INT32_MAX, "must have sizes below 2^31");
      std::ranges::copy(f.dims(x), f.Write<int32_t>(out));
    }
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Assign>("assign");
  r.Add<CastOp>("cast");
  for (const char* type : {"shape", "size", "is_empty"}) r.Add<Measure>(type).HostOnly();
}

}  // namespace oarlock
