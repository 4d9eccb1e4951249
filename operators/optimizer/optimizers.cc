// Every optimizer: a declaration over one rule of kernels/optimizer/rules.inc.
#include <map>

#include "framework/op/registry.h"
#include "kernels/math/fold.h"
#include "kernels/optimizer/update_bodies.h"
#include "operators/sparse/checked_rows.h"

namespace oarlock {
namespace {

struct Optimizer final : OperatorWithKernel {
  struct Updated {
    In in;
    Out out;
  };

  Updated param, state[3], powers[2];
  In grad, rate, beta1_input, beta2_input, epsilon_input, skip;
  UpdateOptions options;
  bool shared_powers = false;
  bool adapts = false;
  bool debiases = true;

  static SlotSpec& Keep(Schema& s, const std::string& name, Updated& slots,
                        const std::string& out_stem = "") {
    s.Input(name, slots.in);
    return s.Output((out_stem.empty() ? name : out_stem) + "Out", slots.out).InPlace(slots.in);
  }

  void Sgd(Schema& s) {
    s.Doc("Param -= LearningRate * Grad.");
    options.lazy = true;
  }

  void Momentum(Schema& s) {
    s.Doc("Velocity = mu * Velocity + Grad; Param -= LearningRate * Velocity.");
    options.rule = UpdateRule::kMomentum;
    enum class Penalty : uint8_t { kNone, kL2 } penalty{};
    s.Attr("mu", options.beta1, 0.9F);
    s.Attr("use_nesterov", options.variant, false);
    s.Attr("rescale_grad", options.scale, 1, "multiplies Grad");
    s.Choice("regularization_method", penalty, {"", "l2_decay"}, "");
    s.Attr("regularization_coeff", options.l2, 0, "l2_decay adds this much of Param to Grad");
    if (penalty == Penalty::kNone) options.l2 = 0;
    Keep(s, "Velocity", state[0]);
  }

  void Adagrad(Schema& s) {
    options.rule = UpdateRule::kAdagrad;
    options.lazy = s.type() == "adagrad";
    options.variant = !options.lazy;
    s.Doc(options.lazy ? "Divides each gradient by the root of the sum of its squares."
                       : "Divides each gradient by the root of a moving mean of its squares.");
    if (options.variant) s.Attr("decay", options.beta2, 0.95F);
    s.Attr("epsilon", options.epsilon, 1e-6F);
    Keep(s, "Moment", state[0]);
  }

  void Adadelta(Schema& s) {
    s.Doc("Scales each gradient by the ratio of recent updates to recent gradients.");
    options.rule = UpdateRule::kAdadelta;
    s.Attr("rho", options.beta2, 0.95F);
    s.Attr("epsilon", options.epsilon, 1e-6F);
    Keep(s, "AvgSquaredGrad", state[0]);
    Keep(s, "AvgSquaredUpdate", state[1]);
  }

  void Betas(Schema& s, float epsilon) {
    s.Attr("beta1", options.beta1, 0.9F).Within(0, 1);
    s.Attr("beta2", options.beta2, 0.999F).Within(0, 1);
    s.Attr("epsilon", options.epsilon, epsilon);
    // Where the output is missing, the program advances the power with an op of its own.
    Keep(s, "Beta1Pow", powers[0]).Optional();
  }

  void Moments(Schema& s, float epsilon) {
    Betas(s, epsilon);
    Keep(s, "Beta2Pow", powers[1]).Optional();
    Keep(s, "Moment1", state[0]);
    Keep(s, "Moment2", state[1]);
    s.Input("SkipUpdate", skip, "if true, nothing changes").Optional().Host();
  }

  void Adam(Schema& s) {
    s.Doc("Divides a moving mean of the gradient by the root of one of its squares.");
    options.rule = UpdateRule::kAdam;
    Moments(s, 1e-8F);
    s.Attr("lazy_mode", options.lazy, false, "a sparse gradient moves only its own rows");
    s.Attr("use_global_beta_pow", shared_powers, false, "the powers are not advanced");
    s.Ignore({"min_row_size_to_use_multithread"});
    s.Input("Beta1Tensor", beta1_input, "takes the place of beta1").Optional().Host();
    s.Input("Beta2Tensor", beta2_input, "takes the place of beta2").Optional().Host();
    s.Input("EpsilonTensor", epsilon_input, "takes the place of epsilon").Optional().Host();
  }

  void AdamW(Schema& s) {
    Adam(s);
    s.Doc("Adam, with a decay of the parameter that does not pass through the moments.");
    bool decays = false;
    s.Attr("with_decay", decays, false);
    s.Attr("coeff", options.l2, 0.01F, "the decay, for each unit of learning rate");
    s.Attr("lr_ratio", options.scale, 1, "multiplies the learning rate");
    if (!decays) options.l2 = 0;
  }

  void Adamax(Schema& s) {
    s.Doc("Adam, with a decaying maximum in place of the root of the squares.");
    options.rule = UpdateRule::kAdamax;
    Betas(s, 1e-8F);
    Keep(s, "Moment", state[0]);
    Keep(s, "InfNorm", state[1]);
  }

  void RmsProp(Schema& s) {
    s.Doc("Momentum on the gradient over the root of a moving mean of its squares.");
    options.rule = UpdateRule::kRmsProp;
    s.Attr("decay", options.beta2, 0.9F);
    s.Attr("momentum", options.beta1, 0);
    s.Attr("epsilon", options.epsilon, 1e-10F);
    s.Attr("centered", options.variant, false, "use the variance in place of the mean square");
    Keep(s, "Moment", state[0]);
    Keep(s, "MeanSquare", state[1]);
    s.Input("MeanGrad", state[2].in, "needed if centered").optional = !options.variant;
    s.Output("MeanGradOut", state[2].out).InPlace(state[2].in).optional = !options.variant;
  }

  void Ftrl(Schema& s) {
    s.Doc("Follow the regularized leader, which sets weights with little evidence to exactly 0.");
    options.rule = UpdateRule::kFtrl;
    options.lazy = true;
    s.Attr("l1", options.l1, 0).AtLeast(0);
    s.Attr("l2", options.l2, 0).AtLeast(0);
    s.Attr("lr_power", options.scale, -0.5F);
    // As in Paddle, so that a weight that has had no gradient is not 0 / 0.
    options.l1 += 1e-10F;
    options.l2 += 1e-10F;
    Keep(s, "SquaredAccumulator", state[0], "SquaredAccum");
    Keep(s, "LinearAccumulator", state[1], "LinearAccum");
  }

  void Lamb(Schema& s) {
    s.Doc("Adam with weight decay, whose step is scaled to the norm of the parameter.");
    options.rule = UpdateRule::kLambDirection;
    Moments(s, 1e-6F);
    s.Attr("weight_decay", options.l2, 0.01F);
    s.Attr("always_adapt", adapts, false, "scale the step even without weight decay");
    adapts |= options.l2 > 0;
    // Paddle 1's lamb neither advances the powers nor reads them.
    debiases = s.desc() == nullptr || !s.desc()->Output("Beta1PowOut").empty();
  }

  static const auto& Declarations() {
    static const std::map<std::string, void (Optimizer::*)(Schema&)> kDeclarations{
        {"sgd", &Optimizer::Sgd},           {"momentum", &Optimizer::Momentum},
        {"adagrad", &Optimizer::Adagrad},   {"decayed_adagrad", &Optimizer::Adagrad},
        {"adadelta", &Optimizer::Adadelta}, {"adam", &Optimizer::Adam},
        {"adamw", &Optimizer::AdamW},       {"adamax", &Optimizer::Adamax},
        {"rmsprop", &Optimizer::RmsProp},   {"ftrl", &Optimizer::Ftrl},
        {"lamb", &Optimizer::Lamb}};
    return kDeclarations;
  }

  void Describe(Schema& s) override {
    s.Optimizer();
    s.Ignore({"multi_precision"});  // it acts through MasterParam, which is refused
    Keep(s, "Param", param);
    s.Input("Grad", grad, "dense, or a SelectedRows").Sparse();
    s.Input("LearningRate", rate, "one value").optional = s.type() == "adadelta";
    (this->*Declarations().at(s.type()))(s);
  }

  void InferShape(ShapeContext& c) const override {
    if (c.is_sparse(grad)) {
      c.RequireRankAtLeast(param.in, 1);
      const int64_t width = c.dims(param.in).width();
      c.Require(grad, Agree(c.dims(grad).width(), width), "must have rows of ", width, " elements");
    } else if (c.rank(grad) == c.rank(param.in)) {
      c.RequireDims(grad, c.dims(param.in));
    } else {
      c.RequireNumel(grad, c.numel(param.in));
    }
    for (const Updated& slots : state) {
      c.RequireNumel(slots.in, c.numel(param.in));
      if (!slots.in) c.Set(slots.out, c.dtype(param.in), {0});
    }
    for (const Slot scalar : {rate, powers[0].in, powers[1].in}) c.RequireNumel(scalar, 1);
  }

  template <class T>
  void Apply(Frame& f, const Update<T>& update) const {
    const Dims& dims = f.dims(param.in);
    if (!f.is_sparse(grad)) return UpdateDense(f, update, f.Read<T>(grad), f.numel(grad));
    const int64_t* ids = ReadRowsWithin(f, grad, param.in);
    const int64_t count = f.dims(grad)[0];
    const IdGroups groups = f.sparse(grad).merged ? IdGroups{count, ids} : GroupIds(f, ids, count);
    UpdateRows(f, update, {dims.width(), groups, f.Read<T>(grad)}, dims[0]);
  }

  template <class T>
  void ApplyLamb(Frame& f, Update<T> update) const {
    const int64_t count = f.numel(param.in);
    T* direction = update.state[2] = f.Scratch<T>(count);
    Apply(f, update);
    Update<T> descent{.rate = update.rate, .param = update.param};
    if (adapts) {
      T* sums = f.Scratch<T>(3);
      FoldAll<T>(f, Fold::kSumOfSquares, update.param, count, sums);
      FoldAll<T>(f, Fold::kSumOfSquares, direction, count, sums + 1);
      f.ForEach(1, TrustedRate<T>{update.rate, sums, sums + 2});
      descent.rate = sums + 2;
    }
    UpdateDense(f, descent, direction, count);
  }

  template <class T>
  void Compute(Frame& f) const {
    if (f.ValueOr(skip, false).value_or(false)) return;
    Update<T> update{options,
                     f.Read<T>(rate),
                     debiases ? f.Read<T>(powers[0].in) : nullptr,
                     debiases ? f.Read<T>(powers[1].in) : nullptr,
                     f.Write<T>(param.out),
                     {f.Write<T>(state[0].out), f.Write<T>(state[1].out),
                      options.variant ? f.Write<T>(state[2].out) : nullptr}};
    UpdateOptions& now = update.options;
    now.beta1 = f.ValueOr(beta1_input, now.beta1).value_or(0);
    now.beta2 = f.ValueOr(beta2_input, now.beta2).value_or(0);
    now.epsilon = f.ValueOr(epsilon_input, now.epsilon).value_or(0);
    options.rule == UpdateRule::kLambDirection ? ApplyLamb(f, update) : Apply(f, update);
    if (shared_powers || (!powers[0].out && !powers[1].out)) return;
    f.ForEach(1, AdvanceBetaPowers<T>{now.beta1, now.beta2, f.Write<T>(powers[0].out),
                                      f.Write<T>(powers[1].out)});
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const auto& [type, declare] : Optimizer::Declarations())
    r.Add<Optimizer, float, double>(type);
}

}  // namespace oarlock
