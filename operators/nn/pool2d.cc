#include "kernels/nn/pool2d.h"

#include "operators/nn/image_format.h"

namespace oarlock {
namespace {

struct Pool2dOp final : OperatorWithKernel {
  enum class Kind : uint8_t { kMax, kAverage };

  In x;
  Out out, mask;
  ImageFormat format;
  WindowAttrs window;
  Dims size;
  Kind kind;
  bool global, adaptive, exclusive, ceil;

  void Describe(Schema& s) override {
    s.Doc("The maximum or the average of each window of a batch of images.");
    s.Choice("pooling_type", kind, {"max", "avg"}, "max");
    s.Attr("global_pooling", global, false, "one window covers the image");
    s.Attr("adaptive", adaptive, false,
           "ksize is the size of the output, whose windows share out the image");
    s.Attr("exclusive", exclusive, true, "an average leaves the padding out of its count");
    s.Attr("ceil_mode", ceil, false, "the last window may pass the end");
    if (global) {
      s.Ignore({"ksize"});
    } else {
      PairAttr(s, "ksize", size, 1, 1, "the size of a window");
    }
    format.Describe(s, "data_format");
    window.Describe(s, false);
    s.Input("X", x, "[N, C, H, W], or as data_format says").Image(format.nchw()).Grad().Saved();
    s.Output("Out", out).Image(format.nchw()).Grad().Saved();
    if (s.type() == "pool2d") return;
    s.Doc(
        "The maximum of each window, as pool2d gives it. Paddle saves adaptive pooling this way.");
    s.Output("Mask", mask, "not implemented, so nothing may read it").Optional();
  }

  // Paddle lets a window pass the end of an image that is a little smaller than it.
  int64_t Count(const ShapeContext& c, const Slide& slide, int64_t length) const {
    return CountWindows(c, x, slide, length,
                        ceil || length + slide.before + slide.after < slide.size);
  }

  PoolShape ShapeOf(const ShapeContext& c) const {
    const Images in = format.Of(c, x);
    PoolShape s{.in = in, .out = in, .max = kind == Kind::kMax, .exclusive = exclusive};
    if (global || adaptive) {
      s.out.h = global ? 1 : size[0];
      s.out.w = global ? 1 : size[1];
      s.adaptive = in.h % s.out.h != 0 || in.w % s.out.w != 0;
      s.y = {in.h / s.out.h, in.h / s.out.h};
      s.x = {in.w / s.out.w, in.w / s.out.w};
    } else {
      s.y = window.Along(0, size[0], in.h);
      s.x = window.Along(1, size[1], in.w);
      s.out.h = Count(c, s.y, in.h);
      s.out.w = Count(c, s.x, in.w);
    }
    return s;
  }

  void InferShape(ShapeContext& c) const override {
    Require(!mask, "output Mask is not implemented");
    c.RequireRank(x, 4);
    const PoolShape s = ShapeOf(c);
    c.Require(x, s.in.h != 0 && s.in.w != 0, "must not have empty images");
    c.SetKeepingRows(out, c.dtype(x), format.DimsOf(s.out), x);
  }

  std::string Declines(Library library, const ShapeContext& c) const override {
    if (library == Library::kCpu || library == Library::kCuda || c.rank(x) != 4) return {};
    const PoolShape s = ShapeOf(c);
    return std::string(HasKnownPlanes(s.in) ? WhyNot(library, s) : "");
  }

  template <class T>
  void Compute(Frame& f) const {
    Pool2d(f, ShapeOf(f), f.Read<T>(x), f.Write<T>(out));
  }

  template <class T>
  void Backward(Frame& f) const {
    if (x.grad)
      Pool2dGrad(f, ShapeOf(f), f.Read<T>(x), f.Read<T>(out), f.Read<T>(out.grad),
                 f.Write<T>(x.grad));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"pool2d", "max_pool2d_with_index"}) {
    r.Add<Pool2dOp, float, double>(type)
        .With(Library::kOneDnn, Layout::kChannelsLast)
        .With(Library::kCudnn);
  }
}

}  // namespace oarlock
