// Ops that move the pixels of images about.
#include "kernels/nn/conv_bodies.h"
#include "kernels/tensor/transpose.h"
#include "operators/nn/image_format.h"

namespace oarlock {
namespace {

// Transposes `from`, seen as `dims`; or with `undo`, turns such a result back.
void Shuffle(Frame& f, Slot from, Slot to, const Dims& dims, const Dims& order, bool undo) {
  if (!to) return;
  Dims inverse = order;
  for (int axis = 0; axis < order.rank(); ++axis) inverse[order[axis]] = axis;
  Transpose(f, SizeOf(f.dtype(from)), undo ? Permuted(dims, order) : dims, undo ? inverse : order,
            f.ReadBytes(from), f.WriteBytes(to));
}

struct PixelShuffle final : OperatorWithKernel {
  In x;
  Out out;
  ImageFormat format;
  int64_t factor;
  bool undoes;

  void Describe(Schema& s) override {
    undoes = s.type() == "pixel_unshuffle";
    s.Doc(undoes ? "Turns each square of r by r pixels into a run of r * r channels."
                 : "Turns each run of r * r channels into a square of r by r pixels.");
    s.Attr(undoes ? "downscale_factor" : "upscale_factor", factor, 1, "r")
        .Within(1, kLargestWindow);
    format.Describe(s, "data_format");
    s.Input("X", x, "[N, C, H, W], or as data_format says").Grad();
    s.Output("Out", out).Grad();
  }
  bool to_channels() const { return undoes != is_gradient(); }

  static int64_t Divided(const ShapeContext& c, Slot slot, int64_t size, int64_t by) {
    c.Require(slot, size == kUnknown || size % by == 0, "must have a multiple of ", by,
              " where it has ", size);
    return size == kUnknown ? kUnknown : size / by;
  }

  void Resize(ShapeContext& c, Slot from, Slot to) const {
    c.RequireRank(from, 4);
    const Images s = format.Of(c, from);
    const Images moved = to_channels()
                             ? Images{s.n, DimMul(s.c, factor * factor),
                                      Divided(c, from, s.h, factor), Divided(c, from, s.w, factor)}
                             : Images{s.n, Divided(c, from, s.c, factor * factor),
                                      DimMul(s.h, factor), DimMul(s.w, factor)};
    c.SetKeepingRows(to, c.dtype(from), format.DimsOf(moved), from);
  }
  void InferShape(ShapeContext& c) const override { Resize(c, x, out); }
  void InferGradShape(ShapeContext& c) const override { Resize(c, out.grad, x.grad); }

  void Move(Frame& f, Slot from, Slot to) const {
    if (!to) return;
    const Images s = format.Of(f, to_channels() ? from : to);
    const Dims dims = format.nchw() ? Dims{s.n, s.c, factor, factor, s.h / factor, s.w / factor}
                                    : Dims{s.n, s.h / factor, s.w / factor, s.c, factor, factor};
    Shuffle(f, from, to, dims, {0, 1, 4, 2, 5, 3}, to_channels());
  }
  void Compute(Frame& f) const { Move(f, x, out); }
  void Backward(Frame& f) const { Move(f, out.grad, x.grad); }
};

struct ShuffleChannel final : OperatorWithKernel {
  In x;
  Out out;
  ImageFormat format;
  int64_t groups;

  void Describe(Schema& s) override {
    s.Doc("Interleaves groups of channels: the first of each, then the second of each, and so on.");
    const bool early = s.type() == "shuffle_channel";
    s.Attr(early ? "group" : "groups", groups, 1, "how many groups there are").AtLeast(1);
    if (!early) format.Describe(s, "data_format");
    s.Input("X", x, "[N, C, H, W]").Grad();
    s.Output("Out", out, "dims and LoD of X").Grad();
  }

  void Keep(ShapeContext& c, Slot from, Slot to) const {
    c.RequireRank(from, 4);
    const int64_t channels = format.Of(c, from).c;
    c.Require(from, channels == kUnknown || channels % groups == 0,
              "must have channels that divide into ", groups, " groups");
    c.SetLike(to, from);
  }
  void InferShape(ShapeContext& c) const override { Keep(c, x, out); }
  void InferGradShape(ShapeContext& c) const override { Keep(c, out.grad, x.grad); }

  void Move(Frame& f, Slot from, Slot to) const {
    const auto [outer, channels, inner] = Around(f.dims(from), format.nchw() ? 1 : 3);
    Shuffle(f, from, to, {outer, groups, channels / groups, inner}, {0, 2, 1, 3}, is_gradient());
  }
  void Compute(Frame& f) const { Move(f, x, out); }
  void Backward(Frame& f) const { Move(f, out.grad, x.grad); }
};

struct Im2Sequence final : OperatorWithKernel {
  In x, real_sizes;
  Out out;
  Dims size, strides, paddings, shrink;

  void Describe(Schema& s) override {
    s.Doc("Turns each image into a sequence, with a row for each window.");
    PairAttr(s, "kernels", size, 1, 1, "the size of a window");
    PairAttr(s, "strides", strides, 1, 1);
    PairAttr(s, "out_stride", shrink, 1, 1, "what Y is divided by");
    s.Attr("paddings", paddings, Dims{0, 0, 0, 0}, "[top, left, bottom, right]")
        .Within(0, kLargestWindow);
    Require(paddings.rank() == 4, "attribute paddings must have 4 values, but is ", paddings);
    s.Input("X", x, "[N, C, H, W]").Grad();
    s.Input("Y", real_sizes, "[N, 2], each image's own height and width; not used if N is 1")
        .Optional()
        .Host();
    s.Output("Out", out, "[windows, C * window height * window width], with LoD").Grad();
  }

  // Calls visit(first image, shape) for runs of images that have the same windows.
  void ForRuns(const ShapeContext& c, FunctionRef<void(int64_t, const ConvShape&)> visit) const {
    const Dims& dims = c.dims(x);
    const auto shape = [&](int64_t images, int64_t height, int64_t width) {
      ConvShape s{.in = {images, dims[1], dims[2], dims[3]},
                  .y = {size[0], strides[0], 1, paddings[0], paddings[2]},
                  .x = {size[1], strides[1], 1, paddings[1], paddings[3]}};
      s.out = {images, 1, CountWindows(c, x, s.y, height), CountWindows(c, x, s.x, width)};
      return s;
    };
    if (!real_sizes || dims[0] == 1) return visit(0, shape(dims[0], dims[2], dims[3]));
    const std::vector<double> sizes = c.tensor(real_sizes).ToVector<double>();
    const auto real = [&](int64_t i) {
      Require(sizes[i] >= 1 && sizes[i] <= kLargestWindow, c.NameOf(real_sizes), " has ", sizes[i],
              " at position ", i, ", which is no size");
      return (static_cast<int64_t>(sizes[i]) + shrink[i % 2] - 1) / shrink[i % 2];
    };
    for (int64_t i = 0; i < dims[0]; ++i) visit(i, shape(1, real(2 * i), real(2 * i + 1)));
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 4);
    c.RequireDims(real_sizes, {c.dims(x)[0], 2});
    const int64_t width = DimMul(c.dims(x)[1], size[0] * size[1]);
    if (!c.running()) return c.Set(out, c.dtype(x), {kUnknown, width}, LoD::Unknown(1));
    Offsets offsets{0};
    ForRuns(c, [&](int64_t, const ConvShape& s) {
      for (int64_t i = 0; i < s.in.n; ++i)
        offsets.push_back(DimAdd(offsets.back(), DimMul(s.out.h, s.out.w)));
    });
    const int64_t rows = offsets.back();
    c.Set(out, c.dtype(x), {rows, width}, LoD::OneLevel(std::move(offsets)));
  }

  void InferGradShape(ShapeContext& c) const override {
    c.RequireRank(x, 4);
    OperatorWithKernel::InferGradShape(c);
  }

  template <class T>
  void Compute(Frame& f) const {
    T* rows = f.Write<T>(out);
    ForRuns(f, [&](int64_t first, const ConvShape& s) {
      const int64_t count = s.out.numel() * s.filter_width();
      f.ForEach(count, UnfoldPatches<T>{
                           s.out.w, s, {true}, f.Read<T>(x) + s.in.Index(first, 0, 0, 0), rows});
      rows += count;
    });
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const T* rows = f.Read<T>(out.grad);
    ForRuns(f, [&](int64_t first, const ConvShape& s) {
      f.ForEach(
          s.in.numel(),
          FoldPatches<T>{s.in.w, s, {true}, rows, f.Write<T>(x.grad) + s.in.Index(first, 0, 0, 0)},
          4 * size.numel());
      rows += s.out.numel() * s.filter_width();
    });
  }
};

struct Unfold final : OperatorWithKernel {
  In x;
  Out out;
  Dims size, strides, dilations, paddings;

  void Describe(Schema& s) override {
    s.Doc("A column for each window of each image.");
    PairAttr(s, "kernel_sizes", size, 1, 1);
    PairAttr(s, "strides", strides, 1, 1);
    PairAttr(s, "dilations", dilations, 1, 1);
    s.Attr("paddings", paddings, Dims{0, 0, 0, 0}, "[top, left, bottom, right]")
        .Within(0, kLargestWindow);
    Require(paddings.rank() == 4, "attribute paddings must have 4 values, but is ", paddings);
    s.Input("X", x, "[N, C, H, W]").Grad();
    s.Output("Y", out, "[N, C * window height * window width, windows]").Grad();
  }
  ConvShape ShapeOf(const ShapeContext& c) const {
    c.RequireRank(x, 4);
    const Dims& dims = c.dims(x);
    ConvShape s{.in = {dims[0], dims[1], dims[2], dims[3]},
                .y = {size[0], strides[0], dilations[0], paddings[0], paddings[2]},
                .x = {size[1], strides[1], dilations[1], paddings[1], paddings[3]}};
    s.out = {dims[0], 1, CountWindows(c, x, s.y, dims[2]), CountWindows(c, x, s.x, dims[3])};
    return s;
  }
  void InferShape(ShapeContext& c) const override {
    const ConvShape s = ShapeOf(c);
    c.SetKeepingRows(out, c.dtype(x),
                     {s.in.n, DimMul(s.in.c, size.numel()), DimMul(s.out.h, s.out.w)}, x);
  }
  template <class T>
  void Compute(Frame& f) const {
    const ConvShape s = ShapeOf(f);
    f.ForEach(f.numel(out), UnfoldPatches<T>{s.out.w, s, {}, f.Read<T>(x), f.Write<T>(out)});
  }
  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const ConvShape s = ShapeOf(f);
    f.ForEach(f.numel(x), FoldPatches<T>{s.in.w, s, {}, f.Read<T>(out.grad), f.Write<T>(x.grad)},
              4 * size.numel());
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<PixelShuffle>("pixel_shuffle");
  r.Add<ShuffleChannel>("shuffle_channel");
  r.Add<PixelShuffle>("pixel_unshuffle");
  r.Add<ShuffleChannel>("channel_shuffle");
  r.Add<Unfold, float, double>("unfold");
  r.Add<Im2Sequence, float, double>("im2sequence");
}

}  // namespace oarlock
