#include "kernels/math/order.h"

#include "framework/op/registry.h"
#include "kernels/sequence/move_rows.h"
#include "kernels/tensor/cast.h"
#include "kernels/tensor/row_ids.h"
#include "operators/sparse/checked_ids.h"
#include "operators/tensor/arguments.h"

namespace oarlock {
namespace {

struct ArgExtreme final : OperatorWithKernel {
  In x;
  Out out;
  int64_t axis;
  bool largest, keeps_axis, flatten;
  DataType dtype;
  Dims scalar;

  void Describe(Schema& s) override {
    largest = s.type() == "arg_max";
    s.Doc(largest ? "The first position of the largest value along an axis, or of a NaN."
                  : "The first position of the smallest value along an axis, or of a NaN.");
    s.Input("X", x);
    s.Output("Out", out).AnyType();
    s.Attr("axis", axis, 0);
    s.Attr("keepdims", keeps_axis, false, "leave the axis, with size 1");
    s.Attr("flatten", flatten, false, "treat X as flat");
    DescribeType(s, "dtype", dtype, DataType::kInt64);
    Require(dtype == DataType::kInt32 || dtype == DataType::kInt64,
            "attribute dtype must be int32 or int64, but is ", dtype);
    scalar = ScalarDims(s, "Out");
  }
  AxisView View(const ShapeContext& c) const {
    return flatten ? AxisView{1, c.numel(x), 1} : Around(c.dims(x), axis);
  }

  void InferShape(ShapeContext& c) const override {
    const AxisView view = View(c);
    c.Require(x, view.size != 0 || view.outer <= 0 || view.inner <= 0,
              "must not be empty along the axis");
    c.Require(x, dtype == DataType::kInt64 || view.size <= INT32_MAX,
              "must be shorter than 2^31 along the axis");
    if (flatten || c.rank(x) == 0)
      return c.Set(out, dtype, keeps_axis ? Dims::Filled(c.rank(x), 1) : scalar);
    const int at = c.dims(x).Axis(axis);
    Dims dims = c.dims(x).With(at, 1);
    if (!keeps_axis) dims.Erase(at);
    c.Set(out, dtype, dims.empty() ? scalar : dims, at > 0 ? c.lod(x) : LoD());
  }

  template <class T>
  void Compute(Frame& f) const {
    auto* positions =
        dtype == DataType::kInt64 ? f.Write<int64_t>(out) : f.Scratch<int64_t>(f.numel(out));
    FindExtremes(f, f.Read<T>(x), View(f), largest, positions);
    Cast(f, DataType::kInt64, positions, dtype, f.WriteBytes(out), f.numel(out));
  }
};

// top_k, top_k_v2 and argsort.
struct Sort final : OperatorWithKernel {
  In x, k_tensor;
  Out out, indices;
  int64_t axis = -1;
  int64_t k = 0;
  bool descending = true;
  bool whole;

  void Describe(Schema& s) override {
    whole = s.type() == "argsort";
    s.Doc(whole ? "Sorts along an axis. The sort is stable, and NaN counts as the largest value."
                : "The k largest values along an axis, in order. Of equal ones, the earlier comes "
                  "first.");
    s.Input("X", x).Grad();
    s.Output("Out", out).Grad().Optional();
    s.Output("Indices", indices, "int64: where each value was").Saved().As(DataType::kInt64);
    if (s.type() != "top_k") {
      s.Attr("axis", axis, -1);
      s.Attr(whole ? "descending" : "largest", descending, !whole);
      s.Ignore({"sorted", "stable"});
    }
    if (whole) return;
    s.Attr("k", k, 1);
    s.Input("K", k_tensor, "in place of the attribute").Optional().Host();
  }

  void InferShape(ShapeContext& c) const override {
    const int at = c.dims(x).Axis(axis);
    Dims dims = c.dims(x);
    if (!whole) {
      const std::optional<int64_t> count = c.ValueOr(k_tensor, k);
      const int64_t size = Around(dims, axis).size;
      Require(count.value_or(0) >= 0, "k is ", count.value_or(0), ", but must not be negative");
      c.Require(x, size < 0 || size >= count.value_or(0),
                "must have at least k = ", count.value_or(0), " values along axis ", at);
      if (!dims.empty()) dims[at] = count.value_or(kUnknown);
    }
    const LoD lod = at > 0 ? c.lod(x) : LoD();
    c.Set(out, c.dtype(x), dims, lod);
    c.Set(indices, DataType::kInt64, dims, lod);
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(x && out.grad, "input X or Out@GRAD is missing");
    c.RequireNumel(out.grad, c.numel(indices));
    c.RequireDims(indices,
                  c.rank(x) == 0 ? Dims() : c.dims(x).With(c.dims(x).Axis(axis), kUnknown));
    c.Set(x.grad, c.dtype(out.grad), c.dims(x), c.lod(x));
  }

  const int64_t* Elements(Frame& f, const int64_t* positions) const {
    const AxisView view = Around(f.dims(x), axis);
    auto* elements = f.Scratch<int64_t>(f.numel(indices));
    f.ForEach(f.numel(indices),
              ElementsOfOwnIndices{Around(f.dims(indices), axis).size * view.inner, view, positions,
                                   elements});
    return elements;
  }

  template <class T>
  void Compute(Frame& f) const {
    auto* positions = f.Write<int64_t>(indices);
    FirstInOrder(f, f.Read<T>(x), Around(f.dims(x), axis), Around(f.dims(indices), axis).size,
                 descending, positions);
    if (out)
      MoveRows(f, {f.numel(out), Elements(f, positions)}, sizeof(T), f.ReadBytes(x),
               f.WriteBytes(out));
  }
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const int64_t* elements = Elements(f, ReadIds(f, indices, {0, Around(f.dims(x), axis).size}));
    f.context().ZeroBytes(f.WriteBytes(x.grad), f.tensor(x.grad).bytes());
    MoveRows(f, {f.numel(indices), nullptr, elements}, SizeOf(f.dtype(x.grad)),
             f.ReadBytes(out.grad), f.WriteBytes(x.grad));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"arg_max", "arg_min"})
    r.Add<ArgExtreme, float, double, int32_t, int64_t>(type);
  for (const char* type : {"top_k", "top_k_v2", "argsort"})
    r.Add<Sort, float, double, int32_t, int64_t>(type);
}

}  // namespace oarlock
