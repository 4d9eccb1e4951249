#include "kernels/nn/resize.h"
#include "operators/nn/image_format.h"

namespace oarlock {
namespace {

struct Interpolate final : OperatorWithKernel {
  In x, size_tensor, scale_tensor;
  InList size_list;
  Out out;
  ImageFormat format;
  int64_t out_d, out_h, out_w, align_mode;
  std::vector<float> scale;
  bool v2, bilinear, align_corners;

  void Describe(Schema& s) override {
    v2 = s.type().ends_with("_v2");
    bilinear = s.type().starts_with("bilinear");
    s.Doc(bilinear ? "Resizes images, blending the four nearest pixels."
                   : "Resizes images or volumes, taking the nearest pixel.");
    // Paddle's kernel goes by this attribute, and not by the op's type.
    s.Choice("interp_method", bilinear, {"nearest", "bilinear"}, bilinear ? "bilinear" : "nearest");
    format.Describe(s, "data_layout");
    s.Attr("out_d", out_d, 0, "for volumes");
    s.Attr("out_h", out_h, 0);
    s.Attr("out_w", out_w, 0);
    s.Attr("scale", scale, {}, "if positive, takes the place of out_h and out_w");
    s.Attr("align_corners", align_corners, true,
           "the corner pixels of the input and the output coincide");
    s.Attr("align_mode", align_mode, 1, "with 0, positions are the centres of pixels").Within(0, 1);
    s.Input("X", x, "[N, C, H, W] or [N, C, D, H, W], or as data_layout says").Grad();
    s.Input("SizeTensor", size_list, "the height and the width; it overrides all else")
        .Optional()
        .Host();
    s.Input("OutSize", size_tensor, "[height, width]; it overrides the scale").Optional().Host();
    s.Input("Scale", scale_tensor, "takes the place of scale").Optional().Host();
    s.Output("Out", out).Grad();
  }

  bool KeepsLayout(const ShapeContext&) const override { return format.nchw(); }

  int first_axis() const { return format.nchw() ? 2 : 1; }
  // [H, W], or [D, H, W].
  Dims Sides(const Dims& dims) const {
    return dims.Slice(first_axis(), first_axis() + dims.rank() - 2);
  }

  // For each side; zeros if there are none.
  std::array<float, 3> Scales(const ShapeContext& c) const {
    if (!size_list.empty()) return {};
    const std::vector<float> given =
        scale_tensor ? c.tensor(scale_tensor).ToVector<float>() : std::vector<float>();
    const std::vector<float>& values = scale_tensor ? given : scale;
    if (values.empty() || !std::ranges::all_of(values, [](float value) { return value > 0; }))
      return {};
    const int sides = c.rank(x) - 2;
    Require(values.size() == 1 || std::ssize(values) == sides, "the scale must have 1 or ", sides,
            " values, but is ", values);
    return {values[0], values[1 % values.size()], values.back()};
  }

  Dims OutputSides(const ShapeContext& c) const {
    Dims sides = Sides(c.dims(x));
    const bool by_tensor = size_tensor || !size_list.empty();
    if ((by_tensor || scale_tensor) && !c.running()) return Dims::Filled(sides.rank(), kUnknown);
    const std::array<float, 3> factors = Scales(c);
    if (by_tensor || factors[0] == 0) {
      const Dims stated = Dims{out_d, out_h, out_w}.Slice(3 - sides.rank(), 3);
      const Dims size = c.IntsOr(size_list.empty() ? Slot(size_tensor) : Slot(), size_list, stated)
                            .value_or(stated);
      Require(size.rank() == sides.rank() && std::ranges::min(size) > 0,
              "the size of the output must be ", sides.rank(), " positive numbers, but is ", size);
      return size;
    }
    for (int i = 0; i < sides.rank(); ++i) {
      if (sides[i] == kUnknown) continue;
      const float size = static_cast<float>(sides[i]) * factors[i];
      Require(size >= 1 && size <= kLargestWindow, "a scale of ", factors[i], " turns a side of ",
              sides[i], " into ", size);
      sides[i] = static_cast<int64_t>(size);
    }
    return sides;
  }

  void InferShape(ShapeContext& c) const override {
    if (bilinear || c.rank(x) != 5) c.RequireRank(x, 4);
    c.Require(x, Sides(c.dims(x)).numel() != 0, "must not have empty images");
    Dims dims = c.dims(x);
    std::ranges::copy(OutputSides(c), dims.begin() + first_axis());
    c.SetKeepingRows(out, c.dtype(x), dims, x);
  }

  void InferGradShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 4);
    OperatorWithKernel::InferGradShape(c);
  }

  // Images take one pass. Volumes take a second, along the depth.
  std::array<ResizePass, 2> Passes(const ShapeContext& c, Slot result) const {
    const Dims from = Sides(c.dims(x));
    const Dims to = Sides(c.dims(result));
    const std::array<float, 3> factors = Scales(c);
    const auto along = [&](int side) {
      float ratio = static_cast<float>(from[side]) / static_cast<float>(to[side]);
      if (v2 && factors[side] > 0 && from != to) ratio = static_cast<float>(1.0 / factors[side]);
      if (to[side] == 1) {
        ratio = 0;
      } else if (align_corners) {
        ratio = static_cast<float>(from[side] - 1) / static_cast<float>(to[side] - 1);
      }
      return ResizeAxis{from[side], ratio, align_corners && !bilinear ? 0.5F : 0,
                        bilinear && !align_corners && align_mode == 0, bilinear};
    };
    const Images whole = format.Of(c, result);
    const int down = from.rank() - 2;
    Images planes{whole.n, whole.c, to[down], to[down + 1], whole.channels_last};
    if (from.rank() == 3) (whole.channels_last ? planes.n : planes.c) *= from[0];
    return {ResizePass{planes, along(down), along(down + 1)}, {whole, along(0), {whole.w, 1}}};
  }

  template <class T>
  void Compute(Frame& f) const {
    const auto [planes, depth] = Passes(f, out);
    T* flat = f.rank(x) == 5 ? f.Scratch<T>(planes.out.numel()) : f.Write<T>(out);
    Resize(f, planes, f.Read<T>(x), flat);
    if (f.rank(x) == 5) Resize(f, depth, flat, f.Write<T>(out));
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const auto [planes, depth] = Passes(f, out.grad);
    T* flat = f.rank(x) == 5 ? f.Scratch<T>(planes.out.numel()) : nullptr;
    if (f.rank(x) == 5) ResizeGrad(f, depth, f.Read<T>(out.grad), flat);
    ResizeGrad(f, planes, f.rank(x) == 5 ? flat : f.Read<T>(out.grad), f.Write<T>(x.grad));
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
