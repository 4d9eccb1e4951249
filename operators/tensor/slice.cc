// Ops that read or write a regular window of a tensor.
#include <algorithm>
#include <bit>

#include "framework/op/registry.h"
#include "kernels/math/fold.h"
#include "kernels/tensor/cast.h"
#include "kernels/tensor/strided_copy.h"
#include "kernels/tensor/walk.h"
#include "operators/tensor/arguments.h"

namespace oarlock {
namespace {

// In elements of the tensor that it lies in.
struct Window {
  Dims box;
  Dims steps;
  int64_t offset = 0;
};

struct Windowed : OperatorWithKernel {
  In x;
  Out out;
  Dims axes, dropped;
  IntList starts, ends, steps;
  // With a negative step, an end of -1 means past the front.
  bool minus_one_is_open = false;

  void DescribeWindow(Schema& s, bool whole_tensors, const char* drop_name) {
    s.Attr("axes", axes, {});
    starts.Describe(s, "starts", whole_tensors ? "StartsTensor" : "", "StartsTensorList",
                    "negative ones count from the end");
    ends.Describe(s, "ends", whole_tensors ? "EndsTensor" : "", "EndsTensorList",
                  "one past the last; kept within the axis");
    s.Attr(drop_name, dropped, {},
           "axes of which one position is taken, and which are then dropped");
  }

  // The tensor that the window lies in.
  Slot whole() const { return x ? x : out.grad; }

  Window Find(const ShapeContext& c) const {
    const Dims& dims = c.dims(whole());
    const int count = axes.rank();
    Require(Agree(starts.size(c), count) && Agree(ends.size(c), count) &&
                (steps.size(c) == 0 || Agree(steps.size(c), count)),
            "there must be one start, end and step for each of the axes ", axes);
    const std::optional<Dims> first = starts.Get(c);
    const std::optional<Dims> last = ends.Get(c);
    const std::optional<Dims> strides = steps.size(c) == 0 ? Dims::Filled(count, 1) : steps.Get(c);
    const uint32_t to_drop = AxisSet(dims, dropped);
    c.RequireRankAtLeast(whole(), count);
    Require(std::popcount(AxisSet(dims, axes)) == count, "the axes ", axes, " name one twice");
    Window window{dims, c.running() ? dims.Strides() : dims};
    for (int i = 0; i < count; ++i) {
      const int axis = dims.Axis(axes[i]);
      const int64_t size = dims[axis];
      window.box[axis] = kUnknown;
      if (!first || !last || !strides || size < 0) continue;
      const int64_t step = std::clamp((*strides)[i], -size - 1, size + 1);
      Require(step != 0, "the step along axis ", axis, " is 0");
      const auto place = [&](int64_t at) {
        return std::clamp<int64_t>(at < 0 ? at + size : at, step < 0 ? -1 : 0,
                                   step < 0 ? size - 1 : size);
      };
      const int64_t begin = place((*first)[i]);
      int64_t end = minus_one_is_open && step < 0 && (*last)[i] == -1 ? -1 : place((*last)[i]);
      // x[-1] arrives as the range [-1, 0).
      if ((to_drop >> axis & 1) != 0 && step > 0 && (*first)[i] == -1 && (*last)[i] == 0)
        end = size;
      const int64_t span = step > 0 ? end - begin : begin - end;
      window.box[axis] = span > 0 ? (span - 1) / std::abs(step) + 1 : 0;
      if (!c.running()) continue;
      window.offset += begin * window.steps[axis];
      window.steps[axis] *= step;
    }
    if (window.box.numel() == 0) window.offset = 0;
    return window;
  }

  Dims WithoutDropped(const ShapeContext& c, const Dims& box) const {
    const uint32_t to_drop = AxisSet(box, dropped);
    Dims dims;
    for (int axis = 0; axis < box.rank(); ++axis) {
      if ((to_drop >> axis & 1) == 0) {
        dims.push_back(box[axis]);
      } else {
        c.Require(whole(), Agree(box[axis], 1), "must give one position along axis ", axis,
                  ", which is dropped");
      }
    }
    return dims;
  }
};

struct Slice final : Windowed {
  Dims scalar;

  void Describe(Schema& s) override {
    const bool strided = s.type() == "strided_slice";
    s.Doc(
        strided
            ? "A window with steps. With a negative step, an end of -1 takes in the first position."
            : "A window of a tensor.");
    s.Input("Input", x).Grad();
    s.Output("Out", out, "with the LoD of Input, unless axis 0 is cut").Grad();
    DescribeWindow(s, true, "decrease_axis");
    if (strided) steps.Describe(s, "strides", "StridesTensor", "StridesTensorList");
    s.Ignore({"infer_flags"});
    minus_one_is_open = true;
    scalar = ScalarDims(s, "Out");
  }

  void InferShape(ShapeContext& c) const override {
    const Dims box = Find(c).box;
    const Dims dims = WithoutDropped(c, box);
    const bool keeps_rows = ((AxisSet(box, axes) | AxisSet(box, dropped)) & 1) == 0;
    c.Set(out, c.dtype(x), dims.empty() ? scalar : dims, keeps_rows ? c.lod(x) : LoD());
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(static_cast<bool>(x), "input Input is missing");
    c.RequireNumel(out.grad, Find(c).box.numel());
    c.Set(x.grad, c.dtype(out.grad), c.dims(x), c.lod(x));
  }

  void Compute(Frame& f) const {
    const Window window = Find(f);
    const int64_t size = SizeOf(f.dtype(x));
    StridedCopy(f, size, window.box, Advanced(f.ReadBytes(x), window.offset * size), window.steps,
                f.WriteBytes(out), window.box.Strides());
  }
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const Window window = Find(f);
    const int64_t size = SizeOf(f.dtype(out.grad));
    f.context().ZeroBytes(f.WriteBytes(x.grad), f.tensor(x.grad).bytes());
    StridedCopy(f, size, window.box, f.ReadBytes(out.grad), window.box.Strides(),
                Advanced(f.WriteBytes(x.grad), window.offset * size), window.steps);
  }
};

struct SetValue final : Windowed {
  In value;
  Dims inserted, constant_dims;
  Tensor constant;

  void Describe(Schema& s) override {
    s.Doc("Input, with a window overwritten by a value, which is broadcast.");
    s.Input("Input", x).Grad();
    s.Input("ValueTensor", value, "in place of the values in the attributes").Optional().Grad();
    s.Output("Out", out).Grad().InPlace(x);
    DescribeWindow(s, false, "decrease_axes");
    steps.Describe(s, "steps", "", "StepsTensorList");
    s.Attr("none_axes", inserted, {}, "where the value has an extra axis of size 1");
    s.Attr("shape", constant_dims, {}, "of the values in the attributes");
    DataType dtype = DataType::kNone;
    DescribeType(s, "dtype", dtype, DataType::kFloat32);
    constant = DescribeValues(s, dtype);
  }

  // The dims of the value, with one size for each axis of the window.
  Dims AlignedValue(const ShapeContext& c, const Dims& box) const {
    const Dims& given = value ? c.dims(value) : constant_dims;
    WithoutDropped(c, box);
    // The axis of the window for each axis that the value sees; -1 for an inserted one.
    Dims seen;
    const uint32_t to_drop = AxisSet(box, dropped);
    for (int axis = 0; axis <= box.rank(); ++axis) {
      for (int64_t at : inserted) {
        if (std::min<int64_t>(at, box.rank()) == axis) seen.push_back(-1);
      }
      if (axis < box.rank() && (to_drop >> axis & 1) == 0) seen.push_back(axis);
    }
    Dims aligned = Dims::Filled(box.rank(), 1);
    for (int i = 1; i <= given.rank(); ++i) {
      const int64_t size = given[given.rank() - i];
      const int64_t axis = i <= seen.rank() ? seen[seen.rank() - i] : -1;
      Require(Agree(size, 1) || (axis >= 0 && Agree(size, box[axis])), "a value of dims ", given,
              " cannot be broadcast to a window of dims ", box);
      if (axis >= 0) aligned[axis] = size;
    }
    return aligned;
  }

  void InferShape(ShapeContext& c) const override {
    Require(value || (constant_dims.known() && constant_dims.numel() == constant.numel()),
            constant.numel(), " values do not fill the shape ", constant_dims);
    AlignedValue(c, Find(c).box);
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(value || !value.grad, "input ValueTensor is missing");
    c.RequireDims(out.grad, c.dims(whole()));
    AlignedValue(c, Find(c).box);
    c.SetLike(x.grad, out.grad);
    if (value) c.Set(value.grad, c.dtype(out.grad), c.dims(value), c.lod(value));
  }

  // Broadcasts `values`, of aligned dims, into the window of `to`.
  void Paste(Frame& f, const Window& window, const void* values, const Dims& dims, Slot to) const {
    const int64_t size = SizeOf(f.dtype(to));
    StridedCopy(f, size, window.box, values, RepeatingStrides(dims),
                Advanced(f.WriteBytes(to), window.offset * size), window.steps);
  }

  void Compute(Frame& f) const {
    const Window window = Find(f);
    const void* values = f.ReadBytes(value);
    if (!value) {
      void* uploaded = f.Scratch<uint64_t>(constant.numel());
      void* converted = f.Scratch<uint64_t>(constant.numel());
      f.context().UploadBytes(uploaded, constant.raw(), constant.bytes());
      Cast(f, constant.dtype(), uploaded, f.dtype(x), converted, constant.numel());
      values = converted;
    }
    Paste(f, window, values, AlignedValue(f, window.box), out);
  }

  template <class T>
  void Backward(Frame& f) const {
    const Window window = Find(f);
    const T* incoming = f.Read<T>(out.grad);
    if (value.grad) {
      T* terms = f.Scratch<T>(window.box.numel());
      StridedCopy(f, sizeof(T), window.box, incoming + window.offset, window.steps, terms,
                  window.box.Strides());
      FoldTo(f, Fold::kSum, terms, window.box, AlignedValue(f, window.box), f.Write<T>(value.grad));
    }
    if (!x.grad) return;
    T* zero = f.Scratch<T>(1);
    f.context().Zero(zero, 1);
    f.context().Copy(f.Write<T>(x.grad), incoming, f.numel(x.grad));
    Paste(f, window, zero, Dims::Filled(window.box.rank(), 1), x.grad);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Slice>("slice");
  r.Add<Slice>("strided_slice");
  r.Add<SetValue>("set_value");
}

}  // namespace oarlock
