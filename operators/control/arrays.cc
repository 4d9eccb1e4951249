// Tensor arrays. Their elements lie where the plan computes, and never change once written.
#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "kernels/tensor/strided_copy.h"
#include "operators/control/turns.h"

namespace oarlock {
namespace {

constexpr int64_t kMostElements = int64_t{1} << 22;

int64_t IndexOf(const Frame& f, Slot index) {
  f.RequireNumel(index, 1);
  const auto at = f.tensor(index).ToScalar<int64_t>();
  Require(at >= 0 && at < kMostElements, f.NameOf(index), " is ", at, ", which is outside [0, ",
          kMostElements, ')');
  return at;
}

// In the static check an array has one element, which stands for all.
DataType ElementType(const ShapeContext& c, Slot array) {
  return c.variable(array).Get<TensorArray>().at(0).dtype();
}

struct CreateArray final : OperatorBase {
  Out out;

  void Describe(Schema& s) override {
    s.Doc("An array with no elements. The planner adds it before an array's first use.");
    s.Output("Out", out).AnyKind();
    s.Ignore({"dtype"});
  }
  void InferShape(ShapeContext& c) const override {
    const OpSite& site = schema().site();
    const VarDesc* declared = site.program->FindVar(site.block, outputs()[0].variable);
    Require(declared != nullptr && declared->kind == VarKind::kTensorArray,
            "its output must be declared as an array");
    c.mutable_variable(out) = declared->Prototype();
  }
  void Run(Frame& f) const override { f.mutable_variable(out).Clear(); }
};

struct WriteToArray final : OperatorBase {
  In x, index;
  Out out;
  bool adds = false;

  void Describe(Schema& s) override {
    s.Doc(
        "Stores X as element I of the array, which grows as needed. An array of gradients adds it "
        "instead.");
    s.Input("X", x).Grad();
    s.Input("I", index).Host();
    s.Output("Out", out, "the array").AnyKind().Grad();
    adds =
        s.desc() != nullptr && s.desc()->OnlyOutput("Out").find(kGradSuffix) != std::string::npos;
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      builder.Emit({"read_from_array",
                    {{"X", {GradName(forward.OnlyOutput("Out"))}},
                     {"I", forward.Input("I")},
                     {"X_W", forward.Input("X")}},
                    {{"Out", {GradName(forward.OnlyInput("X"))}}}});
    });
  }
  void InferShape(ShapeContext& c) const override {
    Require(c.variable(out).Is<TensorArray>(), "its output must be declared as an array");
    c.mutable_variable(out) = TensorArray{Varying(c.variable(x)).tensor()};
  }
  void Run(Frame& f) const override {
    auto& array = f.mutable_variable(out).Become<TensorArray>();
    const int64_t at = IndexOf(f, index);
    if (at >= std::ssize(array)) array.resize(at + 1);
    Variable element = Placed({}, f.context().place());
    f.Assign(element, f.variable(x));
    if (adds) Accumulate(f, element, array[at]);
    array[at] = element.tensor();
  }
};

struct ReadFromArray final : OperatorBase {
  In array, index, written;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("Element I of the array.");
    s.Input("X", array).AnyKind().Grad();
    s.Input("I", index).Host();
    s.Input("X_W", written,
            "makes this the gradient of writing X_W: it takes the element out, or gives zeros if "
            "there is none")
        .Optional()
        .ShapeOnly();
    s.Output("Out", out).Grad();
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      builder.Emit({"write_to_array",
                    {{"X", {GradName(forward.OnlyOutput("Out"))}}, {"I", forward.Input("I")}},
                    {{"Out", {GradName(forward.OnlyInput("X"))}}}});
    });
  }
  void InferShape(ShapeContext& c) const override {
    const DataType dtype = ElementType(c, array);
    written ? c.SetLike(out, written) : c.SetUnknown(out, dtype);
  }
  void Run(Frame& f) const override {
    auto& elements = f.mutable_variable(array).Become<TensorArray>();
    const int64_t at = IndexOf(f, index);
    Tensor& result = f.mutable_tensor(out);
    if (at < std::ssize(elements) && elements[at].has_value()) {
      Require(elements[at].dtype() == result.dtype(), "element ", at, " is ", elements[at].dtype(),
              " where ", result.dtype(), " was expected");
      result = written ? std::exchange(elements[at], {}) : elements[at];
      return;
    }
    Require(static_cast<bool>(written), "element ", at, " was never written; the array has ",
            elements.size());
    result.set_place(f.context().place());
    SetZerosLike(f, f.mutable_variable(out), f.variable(written));
  }
};

struct ArrayLength final : OperatorBase {
  In array;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("The number of elements in an array.");
    s.Input("X", array).AnyKind().ShapeOnly();
    s.Output("Out", out, "int64 [1]").Host();
  }
  void InferShape(ShapeContext& c) const override { c.Set(out, DataType::kInt64, {1}); }
  void Run(Frame& f) const override {
    f.Allocate(out, {1});
    *f.Write<int64_t>(out) = std::ssize(f.variable(array).Get<TensorArray>());
  }
};

// Joins an array's elements or, as the gradient, cuts a tensor into the same pieces.
struct JoinArray final : OperatorBase {
  In array, grad;
  Out out, sizes;
  int axis;
  bool stacks;

  void Describe(Schema& s) override {
    s.Input("X", array).AnyKind().Grad();
    s.Attr("axis", axis, 0);
    s.Attr("use_stack", stacks, false, "whether the axis is a new one");
    if (s.type().ends_with("_grad")) {
      s.Doc("The gradient of tensor_array_to_tensor.");
      s.Input("Out@GRAD", grad);
      s.Output("X@GRAD", out).AnyKind();
      return;
    }
    s.Doc("Concatenates or stacks the elements of an array.");
    s.Output("Out", out).Grad();
    s.Output("OutIndex", sizes, "int32: each element's size along the axis").Optional().Host();
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      builder.Emit(
          {"tensor_array_to_tensor_grad",
           {{"X", forward.Input("X")}, {"Out@GRAD", {GradName(forward.OnlyOutput("Out"))}}},
           {{"X@GRAD", {GradName(forward.OnlyInput("X"))}}},
           forward.attrs});
    });
  }
  void InferShape(ShapeContext& c) const override {
    const DataType dtype = ElementType(c, array);
    if (grad) return c.mutable_variable(out).CopyFrom(c.variable(array));
    c.SetUnknown(out, dtype);
    c.Set(sizes, DataType::kInt32, {kUnknown});
  }

  Dims DimsOf(const Tensor& element) const {
    Dims dims = element.dims();
    if (stacks) dims.Insert(dims.Concat({1}).Axis(axis), 1);
    return dims;
  }

  Dims JoinedDims(const TensorArray& elements, DataType dtype) const {
    Require(!elements.empty() && !DimsOf(elements[0]).empty(),
            "the array has no elements, or they are scalars");
    const int at = DimsOf(elements[0]).Axis(axis);
    Dims dims = DimsOf(elements[0]).With(at, 0);
    for (const Tensor& element : elements) {
      Require(element.has_value() && element.dtype() == dtype &&
                  DimsOf(element).With(at, dims[at]) == dims,
              "element ", &element - elements.data(), ", a ", element,
              ", does not fit the first, a ", elements[0]);
      dims[at] += DimsOf(element)[at];
    }
    return dims;
  }

  void Run(Frame& f) const override {
    TensorArray elements = f.variable(array).Get<TensorArray>();
    const Slot whole = grad ? grad : out;
    const Dims dims = JoinedDims(elements, f.dtype(whole));
    grad ? f.RequireDims(grad, dims) : f.Allocate(out, dims);
    f.Allocate(sizes, {std::ssize(elements)});
    const int at = dims.Axis(axis);
    const int64_t size = SizeOf(f.dtype(whole));
    int64_t start = 0;
    for (Tensor& element : elements) {
      const Dims box = DimsOf(element);
      if (grad) {
        element = Tensor(element.dtype(), element.dims(), f.context().place());
        StridedCopy(f, size, box, Advanced(f.ReadBytes(grad), start), dims.Strides(),
                    element.mutable_raw(), box.Strides());
      } else {
        StridedCopy(f, size, box, element.raw(), box.Strides(), Advanced(f.WriteBytes(out), start),
                    dims.Strides());
      }
      if (sizes)
        f.Write<int32_t>(sizes)[&element - elements.data()] = static_cast<int32_t>(box[at]);
      start += box[at] * dims.Strides()[at] * size;
    }
    if (grad) f.mutable_variable(out) = std::move(elements);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<CreateArray>("create_array");
  r.Add<WriteToArray>("write_to_array");
  r.Add<ReadFromArray>("read_from_array");
  r.Add<ArrayLength>("lod_array_length");
  r.Add<JoinArray>("tensor_array_to_tensor");
  r.Add<JoinArray>("tensor_array_to_tensor_grad");
}

}  // namespace oarlock
