#include "kernels/nn/pad.h"

#include "framework/op/registry.h"
#include "kernels/tensor/fill.h"
#include "kernels/tensor/strided_copy.h"

namespace oarlock {
namespace {

struct Pad final : OperatorWithKernel {
  // For each axis; kUnknown in the static check, if they come from a tensor.
  struct Widths {
    Dims before, after;
  };

  In x, paddings_tensor;
  Out out;
  std::vector<int64_t> paddings;
  PadMode mode = PadMode::kConstant;
  float value;
  int image_axes = 0;  // 0 for pad, which takes all axes
  bool channels_last = false;

  void Describe(Schema& s) override {
    if (s.type() == "pad") {
      s.Doc("Surrounds X with a constant.");
      s.Attr("paddings", paddings, {}, "how much before and after each axis");
    } else if (s.type() == "pad2d") {
      image_axes = 2;
      s.Doc("Extends the borders of images.");
      s.Attr("paddings", paddings, {0, 0, 0, 0}, "[top, bottom, left, right]");
      s.Choice("mode", mode, {"constant", "reflect", "edge"}, "constant");
      s.Choice("data_format", channels_last, {"NCHW", "NHWC"}, "NCHW");
    } else {
      image_axes = 3;
      s.Doc("Extends the borders of volumes.");
      s.Attr("paddings", paddings, {0, 0, 0, 0, 0, 0}, "[left, right, top, bottom, front, back]");
      s.Choice("mode", mode, {"constant", "reflect", "replicate", "circular"}, "constant");
      s.Choice("data_format", channels_last, {"NCDHW", "NDHWC"}, "NCDHW");
    }
    s.Attr(image_axes == 3 ? "value" : "pad_value", value, 0, "the constant");
    s.Input("X", x).Grad();
    if (image_axes > 0)
      s.Input("Paddings", paddings_tensor, "takes the place of paddings").Optional().Host();
    s.Output("Out", out).Grad();
  }

  Widths WidthsOf(const ShapeContext& c, Slot image) const {
    if (image_axes > 0) c.RequireRank(image, image_axes + 2);
    const int axes = image_axes > 0 ? image_axes : c.rank(image);
    const auto given = paddings_tensor ? c.Values<int64_t>(paddings_tensor) : paddings;
    if (given) {
      Require(std::ssize(*given) == 2L * axes &&
                  std::ranges::all_of(*given, [](int64_t n) { return n >= 0; }),
              "the paddings must be ", 2 * axes, " values of 0 or more, but are ", *given);
    }
    Widths widths{Dims::Filled(c.rank(image), 0), Dims::Filled(c.rank(image), 0)};
    const int first = image_axes == 0 ? 0 : channels_last ? 1 : 2;
    for (int64_t i = 0; i < axes; ++i) {
      const int64_t axis = first + (image_axes == 3 ? 2 - i : i);
      widths.before[axis] = given ? (*given)[2 * i] : kUnknown;
      widths.after[axis] = given ? (*given)[2 * i + 1] : kUnknown;
    }
    return widths;
  }

  // Checks that `dims`, from `slot`, can be padded so.
  Dims Padded(const ShapeContext& c, Slot slot, Dims dims, const Widths& widths) const {
    for (int axis = 0; axis < dims.rank(); ++axis) {
      const int64_t widest = std::max(widths.before[axis], widths.after[axis]);
      if (mode != PadMode::kConstant && widest > 0 && dims[axis] != kUnknown) {
        c.Require(slot, dims[axis] > (mode == PadMode::kReflect ? widest : 0),
                  "must be long enough along axis ", axis, " to give a padding of ", widest);
      }
      dims[axis] = DimAdd(dims[axis], DimAdd(widths.before[axis], widths.after[axis]));
    }
    return dims;
  }

  void InferShape(ShapeContext& c) const override {
    c.SetKeepingRows(out, c.dtype(x), Padded(c, x, c.dims(x), WidthsOf(c, x)), x);
  }

  // Paddle does not give pad_grad its X.
  void InferGradShape(ShapeContext& c) const override {
    if (x) return OperatorWithKernel::InferGradShape(c);
    const Widths widths = WidthsOf(c, out.grad);
    Dims dims = c.dims(out.grad);
    for (int axis = 0; axis < dims.rank(); ++axis) {
      const int64_t added = DimAdd(widths.before[axis], widths.after[axis]);
      c.Require(out.grad, dims[axis] == kUnknown || dims[axis] >= added,
                "must be as large as its padding");
      dims[axis] = dims[axis] == kUnknown || added == kUnknown ? kUnknown : dims[axis] - added;
    }
    Padded(c, out.grad, dims, widths);
    c.SetKeepingRows(x.grad, c.dtype(out.grad), dims, out.grad);
  }

  static int64_t Corner(const Dims& strides, const Widths& widths) {
    int64_t offset = 0;
    for (int axis = 0; axis < strides.rank(); ++axis) offset += widths.before[axis] * strides[axis];
    return offset;
  }

  // Turns `dims` into `goal` an axis at a time, with Body.
  template <template <class> class Body, class T>
  void ByAxes(Frame& f, const Widths& widths, Dims dims, const Dims& goal, const T* from,
              T* to) const {
    if (dims == goal) return f.context().Copy(to, from, dims.numel());
    for (int axis = 0; axis < dims.rank(); ++axis) {
      if (dims[axis] == goal[axis]) continue;
      const PaddedAxis padded{dims.Product(axis + 1, dims.rank()), mode,
                              std::min(dims[axis], goal[axis]), widths.before[axis],
                              widths.after[axis]};
      dims[axis] = goal[axis];
      T* next = dims == goal ? to : f.Scratch<T>(dims.numel());
      f.ForEach(dims.numel(), Body<T>{padded, from, next}, 8);
      from = next;
    }
  }

  template <class T>
  void Compute(Frame& f) const {
    const Widths widths = WidthsOf(f, x);
    if (mode != PadMode::kConstant)
      return ByAxes<PadAxis>(f, widths, f.dims(x), f.dims(out), f.Read<T>(x), f.Write<T>(out));
    Fill(f, f.Write<T>(out), f.numel(out), static_cast<T>(value));
    if (f.numel(x) == 0) return;
    const Dims strides = f.dims(out).Strides();
    StridedCopy(f, sizeof(T), f.dims(x), f.Read<T>(x), f.dims(x).Strides(),
                f.Write<T>(out) + Corner(strides, widths), strides);
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad || f.numel(x.grad) == 0) return;
    const Widths widths = WidthsOf(f, out.grad);
    const Dims& dims = f.dims(x.grad);
    const T* dy = f.Read<T>(out.grad);
    if (mode != PadMode::kConstant)
      return ByAxes<PadAxisGrad>(f, widths, f.dims(out.grad), dims, dy, f.Write<T>(x.grad));
    const Dims strides = f.dims(out.grad).Strides();
    StridedCopy(f, sizeof(T), dims, dy + Corner(strides, widths), strides, f.Write<T>(x.grad),
                dims.Strides());
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"pad", "pad2d", "pad3d"})
    r.Add<Pad, float, double, int32_t, int64_t>(type);
}

}  // namespace oarlock
