#include "operators/math/activation.h"

#include <algorithm>

#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "operators/math/sparse_input.h"
#include "operators/tensor/reversed.h"

namespace oarlock {
namespace {

struct UnarySpec {
  std::string_view type;
  const char* doc;
  const char* parameters[3] = {};  // the attributes that give a, b and c
  const char* tensors[2] = {};     // the inputs that override a and b
};

constexpr UnarySpec kScale = {"scale", "scale * x + bias", {"scale", "bias"}, {"ScaleTensor"}};

constexpr UnarySpec kWithIntegers[] = {
    {"abs", "|x|"},
    {"clip", "x, kept within [min, max].", {"min", "max"}, {"Min", "Max"}},
    {"pow", "x to the power of factor.", {"factor"}, {"FactorTensor"}},
    {"sign", "-1, 0 or 1, by the sign of x."},
    {"square", "x * x"}};

constexpr UnarySpec kFloatsOnly[] = {
    {"acos", "The inverse cosine."},
    {"asin", "The inverse sine."},
    {"atan", "The inverse tangent."},
    {"brelu", "x, kept within [t_min, t_max].", {"t_min", "t_max"}},
    {"ceil", "Rounds up."},
    {"celu", "x if it is positive, else alpha * (exp(x / alpha) - 1).", {"alpha"}},
    {"cos", "The cosine."},
    {"cosh", "The hyperbolic cosine."},
    {"elu", "x if it is positive, else alpha * (exp(x) - 1).", {"alpha"}},
    {"erf", "The error function."},
    {"exp", "e to the power of x."},
    {"expm1", "exp(x) - 1"},
    {"floor", "Rounds down."},
    {"gelu", "x times the share of the standard normal distribution below x."},
    {"hard_shrink", "x if |x| is above threshold, else 0.", {"threshold"}},
    {"hard_sigmoid", "slope * x + offset, kept within [0, 1].", {"slope", "offset"}},
    {"hard_swish", "x * clip(x + offset, 0, threshold) / scale", {"threshold", "scale", "offset"}},
    {"leaky_relu", "x if it is positive, else alpha * x.", {"alpha"}},
    {"log", "The natural logarithm."},
    {"log10", "The logarithm to base 10."},
    {"log1p", "log(1 + x)"},
    {"log2", "The logarithm to base 2."},
    {"logsigmoid", "log(sigmoid(x))"},
    {"mish", "x * tanh(softplus(x))", {"threshold"}},
    {"reciprocal", "1 / x"},
    {"relu", "max(x, 0)"},
    {"relu6", "x, kept within [0, threshold].", {"threshold"}},
    {"round", "Rounds to the nearest integer, and halves away from zero."},
    {"rsqrt", "1 / sqrt(x)"},
    {"selu", "scale * elu(x, alpha)", {"scale", "alpha"}},
    {"sigmoid", "1 / (1 + exp(-x))"},
    {"silu", "x * sigmoid(x)"},
    {"sin", "The sine."},
    {"sinh", "The hyperbolic sine."},
    {"soft_relu", "log(1 + exp(clip(x, -threshold, threshold)))", {"threshold"}},
    {"softplus",
     "log(1 + exp(beta * x)) / beta, or x where beta * x is above threshold.",
     {"beta", "threshold"}},
    {"softshrink", "x, moved towards 0 by up to lambda.", {"lambda"}},
    {"softsign", "x / (1 + |x|)"},
    {"sqrt", "The square root."},
    {"stanh", "scale_b * tanh(scale_a * x)", {"scale_a", "scale_b"}},
    {"swish", "x * sigmoid(beta * x)", {"beta"}},
    {"tan", "The tangent."},
    {"tanh", "The hyperbolic tangent."},
    {"tanh_shrink", "x - tanh(x)"},
    {"thresholded_relu", "x if it is above threshold, else 0.", {"threshold"}}};

const UnarySpec& SpecOf(std::string_view type) {
  for (std::span specs :
       {std::span<const UnarySpec>(kWithIntegers), std::span<const UnarySpec>(kFloatsOnly)}) {
    const auto found = std::ranges::find(specs, type, &UnarySpec::type);
    if (found != specs.end()) return *found;
  }
  return kScale;
}

struct UnaryOp : OperatorWithKernel {
  In x, a_tensor, b_tensor;
  Out out;
  Activation activation;
  Activation::Saved saved;

  void Describe(Schema& s) override {
    const UnarySpec& spec = SpecOf(s.type());
    s.Doc(spec.doc);
    activation = FindActivation(spec.type).value_or(Activation());
    double* parameters[] = {&activation.a, &activation.b, &activation.c};
    for (int i = 0; i < 3 && spec.parameters[i] != nullptr; ++i) {
      s.Attr(spec.parameters[i], *parameters[i], *parameters[i]);
    }
    if (activation.kind == Activation::kGelu) {
      bool approximate = false;
      s.Attr("approximate", approximate, false, "use the formula with tanh");
      if (approximate) activation.kind = Activation::kGeluTanh;
    }
    saved = SavedFor(activation);
    // Paddle 1.8 passes only Out, which has the sign of X unless alpha is negative.
    if (activation.kind == Activation::kLeakyRelu && activation.a >= 0 && s.desc() != nullptr &&
        is_gradient() && s.desc()->Input("X").empty()) {
      saved = Activation::kY;
    }
    s.Input("X", x).Grad().Sparse().saved = saved == Activation::kX;
    s.Output("Out", out, "like X").Grad().Sparse().saved = saved == Activation::kY;
    for (int i = 0; i < 2 && spec.tensors[i] != nullptr; ++i) {
      s.Input(spec.tensors[i], i == 0 ? a_tensor : b_tensor, "one value, in place of the attribute")
          .Optional()
          .Host();
    }
  }

  bool KeepsLayout(const ShapeContext& c) const override {
    return !c.is_sparse(is_gradient() ? out.grad : x);
  }

  bool linear() const {
    return activation.kind == Activation::kScale && activation.b == 0 && activation.c == 0;
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireNumel(a_tensor, 1);
    c.RequireNumel(b_tensor, 1);
    SetLikeMerged(c, out, x, linear());
  }

  Activation Function(const Frame& f) const {
    Activation function = activation;
    if (a_tensor) function.a = f.tensor(a_tensor).ToScalar<double>();
    if (b_tensor) function.b = f.tensor(b_tensor).ToScalar<double>();
    Require(function.kind != Activation::kClip || function.a <= function.b, "min is ", function.a,
            ", which is above max, ", function.b);
    return function;
  }

  template <class T>
  void Compute(Frame& f) const {
    const InputValues<T> values = ReadMerged<T>(f, x, out, linear());
    Activate(f, Function(f), values.data, f.Write<T>(out), values.count);
  }
};

struct Unary final : UnaryOp {
  Slot saved_slot() const {
    return saved == Activation::kX ? x : saved == Activation::kY ? out : out.grad;
  }

  void InferGradShape(ShapeContext& c) const override {
    for (Slot slot : {saved_slot(), out.grad}) c.Require(slot, !c.is_sparse(slot), "must be dense");
    c.RequireNumel(out.grad, c.numel(saved_slot()));
    c.SetLike(x.grad, saved_slot());
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const T* values = f.Read<T>(saved_slot());
    ActivateGrad(f, Function(f), values, values, f.Read<T>(out.grad), f.Write<T>(x.grad),
                 f.numel(x.grad));
  }
};

struct Scale final : UnaryOp {
  void Describe(Schema& s) override {
    UnaryOp::Describe(s);
    bool after = true;
    s.Attr("bias_after_scale", after, true, "if false, scale * (x + bias)");
    if (!after) std::swap(activation.b, activation.c);
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      OpDesc op = Reversed("scale", forward, forward.attrs);
      op.inputs["ScaleTensor"] = forward.Input("ScaleTensor");
      op.attrs["bias"] = 0.0F;
      builder.Emit(std::move(op));
    });
  }
};

struct Increment final : OperatorWithKernel {
  In x;
  Out out;
  double step;

  void Describe(Schema& s) override {
    s.Doc("Adds a step to a counter.");
    s.Input("X", x, "one value").Grad();
    s.Output("Out", out).Grad();
    s.Attr("step", step, 1);
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      builder.Emit(Reversed("assign", forward));
    });
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireNumel(x, 1);
    c.SetLike(out, x);
  }
  template <class T>
  void Compute(Frame& f) const {
    Activate(f, Activation::Scale(1, step), f.Read<T>(x), f.Write<T>(out), 1);
  }
};

}  // namespace

std::optional<Activation> ActivationOf(const OperatorBase& op) {
  const auto* unary = dynamic_cast<const UnaryOp*>(&op);
  if (unary == nullptr || unary->a_tensor || unary->b_tensor) return std::nullopt;
  const Activation& function = unary->activation;
  const bool refused = function.kind == Activation::kClip && !(function.a <= function.b);
  if (refused || unary->saved != SavedFor(function)) return std::nullopt;
  return function;
}

Attributes AttributesOf(const Activation& activation) {
  return {{"activation", static_cast<int>(activation.kind)},
          {"a", activation.a},
          {"b", activation.b},
          {"c", activation.c}};
}

void DescribeActivation(Schema& s, Activation& activation) {
  int kind = 0;
  s.Attr("activation", kind, Activation::kIdentity, "its row in the table of activations")
      .Within(0, kActivationKinds - 1);
  activation.kind = static_cast<Activation::Kind>(kind);
  s.Attr("a", activation.a, 0, "the activation's parameters");
  s.Attr("b", activation.b, 0);
  s.Attr("c", activation.c, 0);
}

OARLOCK_REGISTER(r) {
  for (const UnarySpec& spec : kFloatsOnly) r.Add<Unary, float, double>(std::string(spec.type));
  for (const UnarySpec& spec : kWithIntegers)
    r.Add<Unary, float, double, int32_t, int64_t>(std::string(spec.type));
  r.Add<Scale, float, double, int32_t, int64_t>("scale");
  r.Add<Increment, float, double, int32_t, int64_t>("increment");
}

}  // namespace oarlock
