// A convolution with what follows it: a bias, a batch norm with fixed statistics, a residual and an
// activation, each of which may be missing.
#include "executor/passes/fusion.h"
#include "operators/math/activation.h"
#include "operators/math/broadcast.h"

namespace oarlock {
namespace {

bool IsChannelsFirst(const Node& node, const char* attribute) {
  return node.op->Attr(attribute).As<std::string>() != "NHWC";
}

class ConvChain {
 public:
  ConvChain(Rewriter& rewriter, Node& conv)
      : rewriter_(rewriter),
        members_{&conv},
        result_(conv.Output("Output")),
        fused_{conv.op->type().ends_with("transpose") ? "fused_conv2d_transpose" : "fused_conv2d",
               {{"Input", {conv.Input("Input")}}, {"Filter", {conv.Input("Filter")}}}} {
    for (const AttrSpec& attr : conv.op->schema().attrs) fused_.attrs[attr.name] = attr.value;
  }

  void AddBias() {
    Node* add = Next({"elementwise_add"});
    if (add == nullptr || add->Input("X") != result_) return;
    const ValueId bias = add->Input("Y");
    const std::optional<Dims> dims = rewriter_.DimsOf(bias);
    const auto aligned =
        dims ? Align(Result().dims(), *dims, add->op->Attr("axis").As<int>()) : std::nullopt;
    if (!aligned || Result().dims()[1] < 0 || aligned->y != Dims{1, Result().dims()[1], 1, 1} ||
        !Matches(bias))
      return;
    fused_.inputs["Bias"] = {bias};
    Take(add, "Out");
  }

  void AddNorm() {
    Node* norm = Next({"batch_norm"});
    if (norm == nullptr || norm->Input("X") != result_ || !IsChannelsFirst(*norm, "data_layout"))
      return;
    const auto is = [&](const char* flag) { return norm->op->Attr(flag).As<bool>(); };
    if (!is("use_global_stats") && (!is("is_test") || is("trainable_statistics"))) return;
    NewOp factors{"fused_norm_factors",
                  {{"X", fused_.inputs["Bias"]}},
                  {},
                  {{"epsilon", norm->op->Attr("epsilon")}}};
    for (const char* slot : {"Scale", "Bias", "Mean", "Variance"}) {
      if (norm->Input(slot) >= 0 && !Matches(norm->Input(slot))) return;
      factors.inputs[slot] = {norm->Input(slot)};
    }
    const std::string& name = rewriter_.graph().values[norm->Output("Y")].name;
    for (const char* slot : {"Scale", "Bias"})
      fused_.inputs[slot] =
          factors.outputs[Cat(slot, "Out")] = {rewriter_.graph().AddValue(Cat(name, '.', slot))};
    replacement_.push_back(factors);
    Take(norm, "Y");
  }

  void AddResidual() {
    Node* add = Next({"elementwise_add"});
    if (add == nullptr) return;
    const ValueId other = add->Input(add->Input("X") == result_ ? "Y" : "X");
    const auto is_plain_image = [&](ValueId id) {
      const Variable& meta = rewriter_.graph().values[id].meta;
      return meta.Is<Tensor>() && meta.tensor().rank() == 4 && meta.tensor().lod().empty();
    };
    if (!is_plain_image(other) || !is_plain_image(result_) || !Matches(other)) return;
    fused_.inputs["Residual"] = {other};
    Take(add, "Out");
  }

  void AddActivation() {
    Node* next = Next({});
    const auto activation =
        next != nullptr && !next->op->is_gradient() ? ActivationOf(*next->op) : std::nullopt;
    if (!activation) return;
    fused_.attrs.merge(AttributesOf(*activation));
    Take(next, "Out");
  }

  void Finish() {
    if (members_.size() == 1) return;
    fused_.outputs["Output"] = {result_};
    replacement_.push_back(fused_);
    rewriter_.Fuse(members_, replacement_);
  }

 private:
  const Tensor& Result() const { return rewriter_.graph().tensor(result_); }
  bool Matches(ValueId id) const {
    return rewriter_.graph().tensor(id).dtype() == Result().dtype();
  }
  Node* Next(std::initializer_list<std::string_view> types) const {
    return rewriter_.OnlyReader(result_, types);
  }
  void Take(Node* node, const char* output) {
    members_.push_back(node);
    result_ = node->Output(output);
  }

  Rewriter& rewriter_;
  std::vector<Node*> members_;
  ValueId result_;
  NewOp fused_;
  std::vector<NewOp> replacement_;
};

void Match(Rewriter& rewriter, Node& conv) {
  const std::string& type = conv.op->type();
  const bool is_conv = type == "conv2d" || type == "depthwise_conv2d" || type == "conv2d_transpose";
  if (!is_conv || !IsChannelsFirst(conv, "data_format") ||
      rewriter.graph().tensor(conv.Output("Output")).rank() != 4)
    return;
  ConvChain chain(rewriter, conv);
  chain.AddBias();
  chain.AddNorm();
  chain.AddResidual();
  chain.AddActivation();
  chain.Finish();
}

}  // namespace

OARLOCK_REGISTER(r) { AddFusion({"conv", &Match}); }

}  // namespace oarlock
