// Tensors of constants and regular patterns.
#include "kernels/tensor/fill.h"

#include <absl/strings/numbers.h>

#include <cmath>

#include "framework/op/registry.h"
#include "kernels/tensor/cast.h"
#include "kernels/tensor/patterns.h"
#include "kernels/tensor/strided_copy.h"
#include "operators/tensor/generator.h"

namespace oarlock {
namespace {

// Fills `out` with the one value of a host tensor.
void FillWith(Frame& f, Slot out, const Tensor& value) {
  uint64_t element = 0;
  Cast(f.worker().host, value.dtype(), value.raw(), f.dtype(out), &element, 1);
  FillElements(f, SizeOf(f.dtype(out)), f.WriteBytes(out), f.numel(out), &element);
}

// Integers stay integers, since a double cannot hold them all.
Tensor DescribeConstant(Schema& s) {
  double real = 0;
  const Attribute& value = s.Attr("value", real, 0).value;
  return value.ints.empty() ? Tensor::FromScalar(real) : Tensor::FromScalar(value.ints[0]);
}

struct FillConstant final : Generator {
  In value_tensor;
  Tensor value;

  void Describe(Schema& s) override {
    const bool plain = s.type() == "fill_constant";
    s.Doc(plain ? "A tensor of one value."
                : "A tensor of one value, with one size from Input. An Input with LoD gives its "
                  "number of sequences.");
    DescribeResult(s, DataType::kFloat32);
    counts_sequences = true;
    if (plain) s.Input("ValueTensor", value_tensor, "in place of the attributes").Optional().Host();
    value = DescribeConstant(s);
    std::string text;
    s.Attr("str_value", text, "", "the value in full precision, in place of `value`");
    if (text.empty()) return;
    int64_t whole = 0;
    double real = 0;
    Require(absl::SimpleAtod(text, &real), "attribute str_value is ", Quoted(text),
            ", which is not a number");
    value = absl::SimpleAtoi(text, &whole) ? Tensor::FromScalar(whole) : Tensor::FromScalar(real);
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireNumel(value_tensor, 1);
    Generator::InferShape(c);
  }
  void Compute(Frame& f) const { FillWith(f, out, value_tensor ? f.tensor(value_tensor) : value); }
};

struct Empty final : Generator {
  void Describe(Schema& s) override {
    s.Doc("A tensor whose values do not matter. They are zeros, so that runs repeat.");
    DescribeResult(s, DataType::kFloat32);
  }
  void Compute(Frame& f) const { f.context().ZeroBytes(f.WriteBytes(out), f.tensor(out).bytes()); }
};

struct FillLike final : OperatorWithKernel {
  In x;
  Out out;
  DataType dtype;
  Tensor value = Tensor::FromScalar(0.0);

  void Describe(Schema& s) override {
    const bool any = s.type() == "fill_any_like";
    s.Doc(any ? "One value, with the dims and LoD of X." : "Zeros, with the dims and LoD of X.");
    s.Input("X", x).ShapeOnly();
    s.Output("Out", out).AnyType();
    s.Attr("dtype", dtype, DataType::kNone, "the element type of the result; -1 for that of X");
    if (any) value = DescribeConstant(s);
  }
  void InferShape(ShapeContext& c) const override {
    c.Set(out, dtype == DataType::kNone ? c.dtype(x) : dtype, c.dims(x), c.lod(x));
  }
  void Compute(Frame& f) const { FillWith(f, out, value); }
};

struct AssignValue final : OperatorWithKernel {
  Out out;
  Dims shape;
  Tensor values;

  void Describe(Schema& s) override {
    s.Doc("A tensor whose values are in the attributes.");
    s.Output("Out", out).AnyType();
    s.Attr("shape", shape, {});
    DataType dtype = DataType::kNone;
    DescribeType(s, "dtype", dtype, DataType::kFloat32);
    values = DescribeValues(s, dtype);
  }
  void InferShape(ShapeContext& c) const override {
    Require(shape.known() && shape.numel() == values.numel(), values.numel(),
            " values do not fill the shape ", shape);
    c.Set(out, values.dtype(), shape);
  }
  void Compute(Frame& f) const {
    f.context().UploadBytes(f.WriteBytes(out), values.raw(), values.bytes());
  }
};

struct Eye final : OperatorWithKernel {
  Out out;
  int64_t rows, columns;
  DataType dtype;

  void Describe(Schema& s) override {
    s.Doc("A matrix with ones on its diagonal.");
    s.Output("Out", out).AnyType();
    s.Attr("num_rows", rows, 0).AtLeast(0);
    s.Attr("num_columns", columns, -1, "-1 for a square").AtLeast(-1);
    DescribeType(s, "dtype", dtype, DataType::kFloat32);
    if (columns < 0) columns = rows;
  }
  void InferShape(ShapeContext& c) const override { c.Set(out, dtype, {rows, columns}); }
  void Compute(Frame& f) const {
    void* one = f.Scratch<uint64_t>(1);
    Fill(f, dtype, one, 1, 1);
    Fill(f, dtype, f.WriteBytes(out), f.numel(out), 0);
    StridedCopy(f, SizeOf(dtype), {std::min(rows, columns)}, one, {0}, f.WriteBytes(out),
                {columns + 1});
  }
};

// T is double or int64_t.
template <class T>
T* CountInScratch(Frame& f, int64_t count, T start, T step) {
  T* values = f.Scratch<T>(count);
  f.ForEach(count, CountFrom<T>{start, step, values});
  return values;
}

struct Range final : OperatorWithKernel {
  In start, end, step;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("Start, Start + Step and so on, up to but without End.");
    s.Input("Start", start).Host();
    s.Input("End", end).Host();
    s.Input("Step", step).Host();
    s.Output("Out", out, "of the type of Start").AnyType();
  }

  template <class T>
  T ValueOf(const ShapeContext& c, Slot slot) const {
    return c.tensor(slot).ToScalar<T>();
  }

  // long double holds every int64. Floats are divided in their own type, as Paddle does, so that
  // [0, 0.3) in steps of 0.1 has as many values as there.
  int64_t Count(const ShapeContext& c) const {
    const long double span = ValueOf<long double>(c, end) - ValueOf<long double>(c, start);
    const auto stride = ValueOf<long double>(c, step);
    long double steps = span / stride;
    if (c.dtype(start) == DataType::kFloat32)
      steps = static_cast<float>(span) / static_cast<float>(stride);
    if (c.dtype(start) == DataType::kFloat64)
      steps = static_cast<double>(span) / static_cast<double>(stride);
    Require(stride != 0 && steps < 0x1p62L, "a step of ", ValueOf<double>(c, step),
            " does not lead from ", ValueOf<double>(c, start), " to ", ValueOf<double>(c, end));
    return steps > 0 ? static_cast<int64_t>(std::ceil(steps)) : 0;
  }

  void InferShape(ShapeContext& c) const override {
    for (Slot slot : {start, end, step}) c.RequireNumel(slot, 1);
    c.Require(step, IsFloat(c.dtype(start)) || !IsFloat(c.dtype(step)),
              "must be an integer, as Start is");
    c.Set(out, c.dtype(start), {c.running() ? Count(c) : kUnknown});
  }

  template <class T>
  void CountIn(Frame& f) const {
    const T* values = CountInScratch(f, f.numel(out), ValueOf<T>(f, start), ValueOf<T>(f, step));
    Cast(f, kTypeOf<T>, values, f.dtype(out), f.WriteBytes(out), f.numel(out));
  }
  void Compute(Frame& f) const { IsFloat(f.dtype(out)) ? CountIn<double>(f) : CountIn<int64_t>(f); }
};

struct Linspace final : OperatorWithKernel {
  In start, stop, count;
  Out out;
  DataType dtype;

  void Describe(Schema& s) override {
    s.Doc("Num evenly spaced values from Start to Stop.");
    s.Input("Start", start).Host();
    s.Input("Stop", stop).Host();
    s.Input("Num", count).Host();
    s.Output("Out", out).AnyType();
    DescribeType(s, "dtype", dtype, DataType::kNone);
  }
  void InferShape(ShapeContext& c) const override {
    for (Slot slot : {start, stop}) c.RequireNumel(slot, 1);
    const std::optional<int64_t> size = c.ValueOr<int64_t>(count, 0);
    if (size && *size < 0) Fail(c.NameOf(count), " is ", *size, ", but must not be negative");
    c.Set(out, dtype == DataType::kNone ? c.dtype(start) : dtype, {size.value_or(kUnknown)});
  }
  void Compute(Frame& f) const {
    const int64_t size = f.numel(out);
    const auto first = f.tensor(start).ToScalar<double>();
    const auto last = f.tensor(stop).ToScalar<double>();
    double* values = CountInScratch(f, size, first,
                                    size > 1 ? (last - first) / static_cast<double>(size - 1) : 0);
    if (size > 1) Fill(f, values + size - 1, 1, last);
    Cast(f, DataType::kFloat64, values, f.dtype(out), f.WriteBytes(out), size);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<FillConstant>("fill_constant");
  r.Add<FillConstant>("fill_constant_batch_size_like");
  r.Add<Empty>("empty");
  r.Add<FillLike>("fill_any_like");
  r.Add<FillLike>("fill_zeros_like");
  r.Add<FillLike>("fill_zeros_like2");
  r.Add<AssignValue>("assign_value");
  r.Add<Eye>("eye");
  r.Add<Range>("range");
  r.Add<Linspace>("linspace");
}

}  // namespace oarlock
