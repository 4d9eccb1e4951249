#include "framework/op/registry.h"
#include "kernels/nn/boxes.h"

namespace oarlock {
namespace {

void RequirePositive(const char* name, const std::vector<float>& values) {
  Require(std::ranges::all_of(values, [](float value) { return value > 0; }), "attribute ", name,
          " must be positive, but is ", values);
}

struct PriorBox final : OperatorWithKernel {
  In features, image;
  Out boxes, variances;
  std::vector<float> variance;
  std::vector<double> half_sizes;  // a width and a height for each shape
  float step_w, step_h, offset;
  bool clip;

  void Describe(Schema& s) override {
    s.Doc("The anchor boxes around each cell of a feature map, as shares of the image's size.");
    std::vector<float> min_sizes;
    std::vector<float> max_sizes;
    std::vector<float> ratios;
    bool flip = true;
    bool squares_first = false;
    s.Attr("min_sizes", min_sizes, {}, "each gives a square, and a box of each aspect ratio")
        .Required();
    s.Attr("max_sizes", max_sizes, {}, "each gives a square of side sqrt(min * max)");
    s.Attr("aspect_ratios", ratios, {});
    s.Attr("flip", flip, true, "each ratio brings its inverse");
    s.Attr("min_max_aspect_ratios_order", squares_first, false,
           "both squares come before the other boxes");
    s.Attr("variances", variance, {0.1F, 0.1F, 0.2F, 0.2F});
    s.Attr("clip", clip, true, "to the image");
    s.Attr("step_w", step_w, 0, "between cells; if either step is 0, the cells share out the image")
        .AtLeast(0);
    s.Attr("step_h", step_h, 0).AtLeast(0);
    s.Attr("offset", offset, 0.5F, "of the centre within a cell");
    RequirePositive("min_sizes", min_sizes);
    RequirePositive("max_sizes", max_sizes);
    RequirePositive("aspect_ratios", ratios);
    Require(max_sizes.empty() || max_sizes.size() == min_sizes.size(),
            "attribute max_sizes must be as long as min_sizes");
    Require(variance.size() == 4, "attribute variances must have 4 values, but is ", variance);
    ListShapes(min_sizes, max_sizes, Distinct(ratios, flip), squares_first);
    s.Input("Input", features, "[N, C, H, W]").ShapeOnly();
    s.Input("Image", image, "[N, C, height, width]").ShapeOnly();
    s.Output("Boxes", boxes, "[H, W, shapes, 4]");
    s.Output("Variances", variances, "the attribute, for each box");
  }

  // Without 1, which every size has anyway.
  static std::vector<float> Distinct(const std::vector<float>& ratios, bool flip) {
    std::vector<float> kept{1};
    for (const float ratio : ratios) {
      if (std::ranges::any_of(kept, [&](float other) { return std::abs(ratio - other) < 1e-6F; }))
        continue;
      kept.push_back(ratio);
      if (flip) kept.push_back(1 / ratio);
    }
    return {kept.begin() + 1, kept.end()};
  }

  void ListShapes(const std::vector<float>& min_sizes, const std::vector<float>& max_sizes,
                  const std::vector<float>& ratios, bool squares_first) {
    const auto add = [&](double side, double ratio) {
      half_sizes.insert(half_sizes.end(),
                        {side * std::sqrt(ratio) / 2, side / std::sqrt(ratio) / 2});
    };
    for (size_t i = 0; i < min_sizes.size(); ++i) {
      add(min_sizes[i], 1);
      if (!max_sizes.empty() && squares_first) add(std::sqrt(min_sizes[i] * max_sizes[i]), 1);
      for (const float ratio : ratios) add(min_sizes[i], ratio);
      if (!max_sizes.empty() && !squares_first) add(std::sqrt(min_sizes[i] * max_sizes[i]), 1);
    }
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(features, 4);
    c.RequireRank(image, 4);
    const Dims dims{c.dims(features)[2], c.dims(features)[3], std::ssize(half_sizes) / 2, 4};
    const DataType dtype =
        c.dtype(features) == DataType::kFloat64 ? DataType::kFloat64 : DataType::kFloat32;
    c.Set(boxes, dtype, dims);
    c.Set(variances, dtype, dims);
  }

  template <class T>
  void Compute(Frame& f) const {
    const Dims& dims = f.dims(boxes);
    const auto width = static_cast<T>(f.dims(image)[3]);
    const auto height = static_cast<T>(f.dims(image)[2]);
    const bool stepped = step_w != 0 && step_h != 0;
    f.ForEach(
        dims.numel(),
        PriorBoxes<T>{dims[1],
                      dims[2],
                      f.context().Upload(std::vector<T>(half_sizes.begin(), half_sizes.end())),
                      {stepped ? step_w : width / static_cast<T>(dims[1]),
                       stepped ? step_h : height / static_cast<T>(dims[0])},
                      {width, height},
                      offset,
                      {variance[0], variance[1], variance[2], variance[3]},
                      clip,
                      f.Write<T>(boxes),
                      f.Write<T>(variances)},
        20);
  }
};

struct BoxCoder final : OperatorWithKernel {
  In priors, variances, targets;
  Out out;
  std::vector<float> variance;
  bool decode, normalized;
  int64_t axis;

  void Describe(Schema& s) override {
    s.Doc("Turns boxes into offsets from prior boxes, or such offsets into boxes.");
    s.Choice("code_type", decode, {"encode_center_size", "decode_center_size"},
             "encode_center_size");
    s.Attr("box_normalized", normalized, true,
           "if false, edges are pixels, and the far ones lie inside the box");
    s.Attr("axis", axis, 0, "of TargetBox, along which the priors repeat when decoding")
        .Within(0, 1);
    s.Attr("variance", variance, {}, "the 4 units of the offsets, if there is no PriorBoxVar");
    if (variance.empty()) variance.assign(4, 1);
    Require(variance.size() == 4, "attribute variance must have 4 values, but is ", variance);
    s.Input("PriorBox", priors, "[M, 4]");
    s.Input("PriorBoxVar", variances, "[M, 4]").Optional();
    s.Input("TargetBox", targets, "[N, 4] to encode, or [N, M, 4] to decode");
    s.Output("OutputBox", out, "[N, M, 4]");
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireDims(priors, {kUnknown, 4});
    c.RequireDims(variances, c.dims(priors));
    const int64_t count = c.dims(priors)[0];
    c.RequireDims(targets, !decode     ? Dims{kUnknown, 4}
                           : axis == 0 ? Dims{kUnknown, count, 4}
                                       : Dims{count, kUnknown, 4});
    c.SetKeepingRows(out, c.dtype(targets),
                     decode ? c.dims(targets) : Dims{c.dims(targets)[0], count, 4},
                     decode && axis == 1 ? priors : targets);
  }

  template <class T>
  void Compute(Frame& f) const {
    f.ForEach(f.numel(out) / 4,
              CodeBoxes<T>{f.dims(out)[1],
                           decode,
                           decode && axis == 1,
                           normalized ? T{0} : T{1},
                           f.Read<T>(priors),
                           f.Read<T>(variances),
                           {variance[0], variance[1], variance[2], variance[3]},
                           f.Read<T>(targets),
                           f.Write<T>(out)},
              40);
  }
};

struct YoloBox final : OperatorWithKernel {
  In x, image_sizes;
  Out boxes, scores;
  std::vector<int64_t> anchors;
  int64_t classes, downsample;
  float threshold, stretch, iou_share;
  bool clip, iou_aware;

  void Describe(Schema& s) override {
    s.Doc("Turns the output of a YOLO head into boxes and class scores.");
    s.Attr("anchors", anchors, {}, "a width and a height for each").Required();
    Require(anchors.size() % 2 == 0, "attribute anchors must hold pairs, but is ", anchors);
    s.Attr("class_num", classes, 1).Within(1, INT32_MAX);
    s.Attr("conf_thresh", threshold, 0.01F, "below this confidence, a box and its scores are 0");
    s.Attr("downsample_ratio", downsample, 32, "pixels of the network's input for each cell")
        .AtLeast(1);
    s.Attr("clip_bbox", clip, true, "to the image");
    s.Attr("scale_x_y", stretch, 1, "stretches a centre's range about the middle of its cell");
    s.Attr("iou_aware", iou_aware, false, "X starts with a predicted overlap for each anchor");
    s.Attr("iou_aware_factor", iou_share, 0.5F, "the weight of that overlap in the confidence")
        .Within(0, 1);
    s.Input("X", x, "[N, anchors * (5 + classes), H, W]");
    s.Input("ImgSize", image_sizes, "[N, 2], the height and the width").As(DataType::kInt64);
    s.Output("Boxes", boxes, "[N, anchors * H * W, 4]");
    s.Output("Scores", scores, "[N, anchors * H * W, classes]");
  }

  void InferShape(ShapeContext& c) const override {
    const int64_t count = std::ssize(anchors) / 2;
    c.RequireDims(x, {kUnknown, count * (classes + (iou_aware ? 6 : 5)), kUnknown, kUnknown});
    const Dims& dims = c.dims(x);
    c.RequireDims(image_sizes, {dims[0], 2});
    c.Set(boxes, c.dtype(x), {dims[0], DimMul(count, dims.Product(2, 4)), 4});
    c.Set(scores, c.dtype(x), c.dims(boxes).With(2, classes));
  }

  template <class T>
  void Compute(Frame& f) const {
    f.ForEach(f.numel(boxes) / 4,
              YoloBoxes<T>{std::ssize(anchors) / 2,
                           classes,
                           {f.dims(x)[3], f.dims(x)[2]},
                           static_cast<T>(downsample),
                           threshold,
                           stretch,
                           clip,
                           iou_aware,
                           iou_share,
                           f.context().Upload(anchors),
                           f.Read<int64_t>(image_sizes),
                           f.Read<T>(x),
                           f.Write<T>(boxes),
                           f.Write<T>(scores)},
              100 + 10 * classes);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<PriorBox, float, double>("prior_box");
  r.Add<BoxCoder, float, double>("box_coder");
  r.Add<YoloBox, float, double>("yolo_box");
}

}  // namespace oarlock
