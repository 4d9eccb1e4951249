#include "kernels/nn/resize.h"
#include "operators/nn/image_format.h"

namespace oarlock {
namespace {

struct Interpolate final : OperatorWithKernel {
  In x, size_tensor, scale_tensor;
  InList size_list;
  Out out;
  ImageFormat format;
  int64_t out_h, out_w, align_mode;
  std::vector<float> scale;
  bool v2, bilinear, align_corners;

  void Describe(Schema& s) override {
    v2 = s.type().ends_with("_v2");
    bilinear = s.type().starts_with("bilinear");
    s.Doc(bilinear ? "Resizes images, blending the four nearest pixels."
                   : "Resizes images, taking the nearest pixel.");
    // Paddle's kernel goes by this attribute, and not by the op's type.
    s.Choice("interp_method", bilinear, {"nearest", "bilinear"}, bilinear ? "bilinear" : "nearest");
    format.Describe(s, "data_layout");
    s.Attr("out_h", out_h, 0);
    s.Attr("out_w", out_w, 0);
    s.Attr("scale", scale, {}, "if positive, takes the place of out_h and out_w");
    s.Attr("align_corners", align_corners, true,
           "the corner pixels of the input and the output coincide");
    s.Attr("align_mode", align_mode, 1, "with 0, positions are the centres of pixels").Within(0, 1);
    s.Ignore({"out_d"});
    s.Input("X", x, "[N, C, H, W], or as data_layout says").Grad();
    s.Input("SizeTensor", size_list, "the height and the width; it overrides all else")
        .Optional()
        .Host();
    s.Input("OutSize", size_tensor, "[height, width]; it overrides the scale").Optional().Host();
    s.Input("Scale", scale_tensor, "takes the place of scale").Optional().Host();
    s.Output("Out", out).Grad();
  }

  bool KeepsLayout(const ShapeContext&) const override { return format.nchw(); }

  // For the height and the width; zeros if there are none, or if they are not known yet.
  std::array<float, 2> Scales(const ShapeContext& c) const {
    if (!size_list.empty()) return {};
    const std::vector<float> given =
        scale_tensor ? c.Values<float>(scale_tensor).value_or(std::vector<float>())
                     : std::vector<float>();
    const std::vector<float>& values = scale_tensor ? given : scale;
    Require(values.size() <= 2, "the scale must have 1 or 2 values, but is ", values);
    if (values.empty() || !(values.front() > 0 && values.back() > 0)) return {};
    return {values.front(), values.back()};
  }

  Images OutputOf(const ShapeContext& c) const {
    Images images = format.Of(c, x);
    if (size_tensor || scale_tensor || !size_list.empty()) {
      if (!c.running()) return {images.n, images.c, kUnknown, kUnknown};
    }
    const auto [down, across] = Scales(c);
    const auto scaled = [](int64_t length, float factor) {
      const float size = static_cast<float>(length) * factor;
      Require(size <= kLargestWindow, "a scale of ", factor, " is too large");
      return length == kUnknown ? kUnknown : static_cast<int64_t>(size);
    };
    const bool by_scale = down > 0 && !size_tensor;
    const Dims fallback =
        by_scale ? Dims{scaled(images.h, down), scaled(images.w, across)} : Dims{out_h, out_w};
    const Dims size = c.IntsOr(size_list.empty() ? Slot(size_tensor) : Slot(), size_list, fallback)
                          .value_or(fallback);
    Require(
        size.rank() == 2 && (by_scale ? size[0] != 0 && size[1] != 0 : size[0] > 0 && size[1] > 0),
        "the size of the output must be a positive height and width, but is ", size);
    images.h = size[0];
    images.w = size[1];
    return images;
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 4);
    c.Require(x, format.Of(c, x).h != 0 && format.Of(c, x).w != 0, "must not have empty images");
    c.SetKeepingRows(out, c.dtype(x), format.DimsOf(OutputOf(c)), x);
  }

  std::array<ResizeAxis, 2> Axes(const ShapeContext& c, const Images& from,
                                 const Images& to) const {
    const auto along = [&](int64_t size, int64_t outputs, float factor) {
      float ratio = v2 && factor > 0 ? static_cast<float>(1.0 / factor)
                                     : static_cast<float>(size) / static_cast<float>(outputs);
      if (from.h == to.h && from.w == to.w) ratio = 1;
      if (outputs == 1) {
        ratio = 0;
      } else if (align_corners) {
        ratio = static_cast<float>(size - 1) / static_cast<float>(outputs - 1);
      }
      return ResizeAxis{size, ratio, align_corners && !bilinear ? 0.5F : 0,
                        bilinear && !align_corners && align_mode == 0, bilinear};
    };
    const auto [down, across] = Scales(c);
    return {along(from.h, to.h, down), along(from.w, to.w, across)};
  }

  template <class T>
  void Compute(Frame& f) const {
    const Images from = format.Of(f, x);
    const Images to = format.Of(f, out);
    const auto [down, across] = Axes(f, from, to);
    const ResizeNearest<T> nearest{ImageMatrix::Of(to),       from,         BlendsOf(f, down, to.h),
                                   BlendsOf(f, across, to.w), f.Read<T>(x), f.Write<T>(out)};
    bilinear ? f.ForEach(to.numel(), ResizeBilinear<T>{nearest}, 16)
             : f.ForEach(to.numel(), nearest);
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const Images from = format.Of(f, x.grad);
    const Images to = format.Of(f, out.grad);
    const auto [down, across] = Axes(f, from, to);
    f.ForEach(from.numel(),
              ResizeGrad<T>{ImageMatrix::Of(from), to, ReadersOf(f, down, to.h),
                            ReadersOf(f, across, to.w), f.Read<T>(out.grad), f.Write<T>(x.grad)},
              30);
  }

  void InferGradShape(ShapeContext& c) const override {
    c.RequireRank(x, 4);
    OperatorWithKernel::InferGradShape(c);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type :
       {"bilinear_interp", "bilinear_interp_v2", "nearest_interp", "nearest_interp_v2"}) {
    r.Add<Interpolate, float, double, uint8_t>(type);
  }
}

}  // namespace oarlock
