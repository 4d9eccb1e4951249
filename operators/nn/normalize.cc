#include "kernels/math/activation.h"
#include "kernels/nn/normalize_bodies.h"
#include "operators/nn/image_format.h"

namespace oarlock {
namespace {

// What all the ops here have: values, a scale and a bias for each channel, and a result like X.
struct NormOperator : OperatorWithKernel {
  In x, scale, bias;
  Out y;
  ImageFormat format;
  float epsilon = 0;

  // Checks X too. Sizes may be unknown.
  virtual NormGroups Groups(const ShapeContext& c) const {
    c.RequireRankAtLeast(x, 2);
    return {format.Of(c, x)};
  }

  void DescribeEpsilon(Schema& s) {
    s.Attr("epsilon", epsilon, 1e-5F, "added to the variance").AtLeast(0);
  }

  // Checks the inputs that the forward and the gradient op share.
  NormGroups CheckedGroups(const ShapeContext& c) const {
    const NormGroups groups = Groups(c);
    c.RequireNumel(scale, groups.images.c);
    c.RequireNumel(bias, groups.images.c);
    return groups;
  }

  // Paddle does not give every gradient op the Bias.
  NormGroups SetGrads(ShapeContext& c) const {
    const NormGroups groups = CheckedGroups(c);
    c.RequireDims(y.grad, c.dims(x));
    c.SetLike(x.grad, x);
    for (const Port* parameter : {&scale, &bias}) {
      c.Set(parameter->grad, c.dtype(x), *parameter ? c.dims(*parameter) : Dims{groups.images.c});
    }
    return groups;
  }

  template <class T>
  Normalization<T> Inputs(Frame& f) const {
    const bool has_bias = !is_gradient() || reads_bias;
    return {Groups(f), epsilon, f.Read<T>(x), f.Read<T>(scale),
            has_bias ? f.Read<T>(bias) : nullptr};
  }
  template <class T>
  NormGrads<T> Grads(Frame& f) const {
    return {f.Write<T>(x.grad), f.Write<T>(scale.grad), f.Write<T>(bias.grad)};
  }

  bool reads_bias = false;  // in the gradient op
};

struct BatchNorm final : NormOperator {
  In mean, variance, momentum_tensor;
  Out mean_out, variance_out, saved_mean, saved_inverse, reserve;
  float momentum;
  bool fixed;  // it uses Mean and Variance

  void Describe(Schema& s) override {
    s.Doc(
        "Normalises each channel by the batch's mean and variance or, for inference, by their "
        "running averages.");
    bool is_test = false;
    bool trainable = false;
    DescribeEpsilon(s);
    format.Describe(s, "data_layout");
    s.Attr("momentum", momentum, 0.9F, "the share of a running average that each step keeps");
    s.Attr("is_test", is_test, false);
    s.Attr("use_global_stats", fixed, false, "use the running averages in training too");
    s.Attr("trainable_statistics", trainable, false, "use the batch's statistics even if is_test");
    fixed |= is_test && !trainable;
    reads_bias = true;
    s.Input("X", x, "[N, C, ...], or as data_layout says").Image(format.nchw()).Grad().Saved();
    s.Input("Scale", scale, "[C]").Optional().Grad().Saved();
    s.Input("Bias", bias, "[C]").Optional().Grad().Saved();
    s.Input("Mean", mean, "[C], the running average").saved = fixed;
    s.Input("Variance", variance, "[C], the running average").saved = fixed;
    s.Input("MomentumTensor", momentum_tensor, "takes the place of momentum").Optional().Host();
    s.Output("Y", y, "dims and LoD of X").Image(format.nchw()).Grad();
    // An inference program names these too. They are no writes, so threads can share the
    // parameters.
    const OpDesc* desc = s.desc();
    if (fixed && desc != nullptr && desc->Output("MeanOut") == desc->Input("Mean") &&
        desc->Output("VarianceOut") == desc->Input("Variance")) {
      s.Ignore({"MeanOut", "VarianceOut"});
    } else {
      s.Output("MeanOut", mean_out).Optional().InPlace(mean);
      s.Output("VarianceOut", variance_out).Optional().InPlace(variance);
    }
    SlotSpec& first = s.Output("SavedMean", saved_mean, "of the batch");
    SlotSpec& second =
        s.Output("SavedVariance", saved_inverse, "1 / sqrt(variance + epsilon), of the batch");
    first.saved = second.saved = !fixed;
    first.optional = second.optional = fixed;
    s.Output("ReserveSpace", reserve, "empty").Optional();
  }

  void InferShape(ShapeContext& c) const override {
    const int64_t channels = CheckedGroups(c).images.c;
    c.RequireNumel(mean, channels);
    c.RequireNumel(variance, channels);
    c.RequireNumel(momentum_tensor, 1);
    c.SetLike(y, x);
    c.Set(saved_mean, c.dtype(x), {channels});
    c.Set(saved_inverse, c.dtype(x), {channels});
    c.Set(reserve, c.dtype(x), {0});
  }

  void InferGradShape(ShapeContext& c) const override {
    const int64_t channels = SetGrads(c).images.c;
    c.RequireNumel(fixed ? mean : saved_mean, channels);
    c.RequireNumel(fixed ? variance : saved_inverse, channels);
  }

  std::string Declines(Library library, const ShapeContext& c) const override {
    if (library == Library::kCpu || library == Library::kCuda) return {};
    if (!scale || !bias) return "it has no Scale or no Bias";
    if (fixed && is_gradient()) return "the statistics are fixed";
    if (library == Library::kCudnn && c.rank(x) == 2)
      return "the plain kernel suits rows of channels better";
    return {};
  }

  // As in Paddle, a channel of one value passes through, since normalising would leave nothing of
  // it.
  bool PassesThrough(const Frame& f) const { return !fixed && Groups(f).length() <= 1; }

  template <class T>
  void Compute(Frame& f) const {
    const Normalization<T> norm = Inputs<T>(f);
    const int64_t channels = norm.groups.images.c;
    if (fixed || PassesThrough(f)) {
      if (saved_mean) f.context().Zero(f.Write<T>(saved_mean), channels);
      if (saved_inverse) f.context().Zero(f.Write<T>(saved_inverse), channels);
      if (fixed) return NormalizeWith(f, norm, f.Read<T>(mean), f.Read<T>(variance), f.Write<T>(y));
      return f.context().Copy(f.Write<T>(y), norm.x, f.numel(x));
    }
    const Moments<T> batch{f.Write<T>(saved_mean), f.Scratch<T>(channels),
                           f.Write<T>(saved_inverse)};
    Normalize(f, norm, batch, f.Write<T>(y));
    f.ForEach(channels, TrackMoments<T>{f.ValueOr(momentum_tensor, momentum).value_or(momentum),
                                        batch, f.Write<T>(mean_out), f.Write<T>(variance_out)});
  }

  template <class T>
  void Backward(Frame& f) const {
    const T* dy = f.Read<T>(y.grad);
    if (fixed)
      return NormalizeWithGrad(f, Inputs<T>(f), f.Read<T>(mean), f.Read<T>(variance), dy,
                               Grads<T>(f));
    if (!PassesThrough(f)) {
      return NormalizeGrad<T>(f, Inputs<T>(f),
                              {f.Read<T>(saved_mean), nullptr, f.Read<T>(saved_inverse)}, dy,
                              Grads<T>(f));
    }
    if (x.grad) f.context().Copy(f.Write<T>(x.grad), dy, f.numel(x));
    for (Slot grad : {scale.grad, bias.grad}) {
      if (grad) f.context().Zero(f.Write<T>(grad), f.numel(grad));
    }
  }
};

// Normalises within each example.
struct ExampleNorm final : NormOperator {
  enum class Kind : uint8_t { kLayer, kGroup, kInstance };

  Out mean, spread;
  Kind kind;
  int64_t first_axis = 1;
  int64_t groups = 1;

  void Describe(Schema& s) override {
    kind = s.type() == "layer_norm"   ? Kind::kLayer
           : s.type() == "group_norm" ? Kind::kGroup
                                      : Kind::kInstance;
    DescribeEpsilon(s);
    if (kind == Kind::kLayer) {
      s.Doc("Normalises the last axes, with a scale and a bias for each of their positions.");
      s.Attr("begin_norm_axis", first_axis, 1, "the first of those axes");
    } else if (kind == Kind::kGroup) {
      s.Doc(
          "Normalises each group of channels of each image, with a scale and a bias for each "
          "channel.");
      s.Attr("groups", groups, 1).AtLeast(1);
      format.Describe(s, "data_layout");
    } else {
      s.Doc("Normalises each channel of each image, with a scale and a bias for each channel.");
    }
    s.Input("X", x).Grad().Saved();
    s.Input("Scale", scale).Optional().Grad().Saved();
    s.Input("Bias", bias).Optional().Grad();
    s.Output("Y", y, "dims and LoD of X").Grad();
    s.Output(kind == Kind::kInstance ? "SavedMean" : "Mean", mean).Saved();
    if (kind == Kind::kInstance) {
      s.Output("SavedVariance", spread, "1 / sqrt(variance + epsilon)").Saved();
    } else {
      s.Output("Variance", spread).Saved();
    }
  }

  NormGroups Groups(const ShapeContext& c) const override {
    NormGroups result;
    if (kind == Kind::kLayer) {
      c.RequireRankAtLeast(x, 1);
      const int axis = c.dims(x).Axis(first_axis);
      result.images = {c.dims(x).Product(0, axis), c.dims(x).Product(axis, c.rank(x)), 1, 1, true};
    } else {
      result = NormOperator::Groups(c);
    }
    const int64_t channels = result.images.c;
    c.Require(x, channels != 0, "must have channels to normalise");
    c.Require(x, channels == kUnknown || channels % groups == 0,
              "must have channels that divide into ", groups, " groups");
    result.channels = kind == Kind::kInstance ? 1 : channels / groups;
    return result;
  }

  Dims MomentDims(const Images& images) const {
    if (kind == Kind::kGroup) return {images.n, groups};
    return {kind == Kind::kLayer ? images.n : DimMul(images.n, images.c)};
  }

  void InferShape(ShapeContext& c) const override {
    const Dims dims = MomentDims(CheckedGroups(c).images);
    c.SetLike(y, x);
    c.Set(mean, c.dtype(x), dims);
    c.Set(spread, c.dtype(x), dims);
  }

  void InferGradShape(ShapeContext& c) const override {
    const int64_t count = MomentDims(SetGrads(c).images).numel();
    c.RequireNumel(mean, count);
    c.RequireNumel(spread, count);
  }

  template <class T>
  Moments<T> MomentsAt(T* first, T* second) const {
    return {first, kind == Kind::kInstance ? nullptr : second,
            kind == Kind::kInstance ? second : nullptr};
  }

  template <class T>
  void Compute(Frame& f) const {
    Normalize(f, Inputs<T>(f), MomentsAt(f.Write<T>(mean), f.Write<T>(spread)), f.Write<T>(y));
  }

  template <class T>
  void Backward(Frame& f) const {
    NormalizeGrad(f, Inputs<T>(f), MomentsAt(f.Read<T>(mean), f.Read<T>(spread)), f.Read<T>(y.grad),
                  Grads<T>(f));
  }
};

struct AffineChannel final : NormOperator {
  void Describe(Schema& s) override {
    s.Doc("X * Scale + Bias, with one of each for each channel.");
    format.Describe(s, "data_layout");
    s.Input("X", x, "[N, C, ...], or as data_layout says").Grad().Saved();
    s.Input("Scale", scale, "[C]").Grad().Saved();
    s.Input("Bias", bias, "[C]").Grad();
    s.Output("Out", y, "dims and LoD of X").Grad();
  }

  void InferShape(ShapeContext& c) const override {
    CheckedGroups(c);
    c.SetLike(y, x);
  }
  void InferGradShape(ShapeContext& c) const override { SetGrads(c); }

  template <class T>
  void Compute(Frame& f) const {
    NormalizeWith<T>(f, Inputs<T>(f), nullptr, nullptr, f.Write<T>(y));
  }

  template <class T>
  void Backward(Frame& f) const {
    NormalizeWithGrad<T>(f, Inputs<T>(f), nullptr, nullptr, f.Read<T>(y.grad), Grads<T>(f));
  }
};

struct NormFactors final : OperatorWithKernel {
  In x, scale, bias, mean, variance;
  Out scale_out, bias_out;
  float epsilon;

  void Describe(Schema& s) override {
    s.Doc(
        "The factors with which v * ScaleOut + BiasOut is the batch norm of v + X, for fixed "
        "statistics. All are [C].");
    s.Input("Mean", mean);
    s.Input("Variance", variance);
    s.Input("X", x).Optional();
    s.Input("Scale", scale).Optional();
    s.Input("Bias", bias).Optional();
    s.Output("ScaleOut", scale_out);
    s.Output("BiasOut", bias_out);
    s.Attr("epsilon", epsilon, 1e-5F, "added to the variance").AtLeast(0);
  }

  void InferShape(ShapeContext& c) const override {
    for (const Slot other : {x, scale, bias, variance}) c.RequireNumel(other, c.numel(mean));
    for (const Slot out : {scale_out, bias_out}) c.Set(out, c.dtype(mean), {c.numel(mean)});
  }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t channels = f.numel(mean);
    const NormGroups groups{{1, channels, 1, 1, true}};
    T* zeros = f.Scratch<T>(channels);
    T* ones = f.Scratch<T>(channels);
    f.context().Zero(zeros, channels);
    Activate(f, Activation::Scale(0, 1), zeros, ones, channels);
    NormalizeWith<T>(f, {groups, epsilon, ones, f.Read<T>(scale), nullptr}, zeros,
                     f.Read<T>(variance), f.Write<T>(scale_out));
    NormalizeWith<T>(f,
                     {groups, epsilon, x ? f.Read<T>(x) : zeros, f.Read<T>(scale), f.Read<T>(bias)},
                     f.Read<T>(mean), f.Read<T>(variance), f.Write<T>(bias_out));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<NormFactors, float, double>("fused_norm_factors");
  r.Add<BatchNorm, float, double>("batch_norm")
      .With(Library::kOneDnn, Layout::kChannelsLast)
      .With(Library::kCudnn);
  for (const char* type : {"layer_norm", "group_norm", "instance_norm"})
    r.Add<ExampleNorm, float, double>(type);
  r.Add<AffineChannel, float, double>("affine_channel");
}

}  // namespace oarlock
