// Activations and binary functions that feed only one another, as one step.
#include "executor/passes/fusion.h"
#include "operators/math/activation.h"
#include "operators/math/broadcast.h"

namespace oarlock {
namespace {

constexpr size_t kMostMembers = 12;
// Smaller values stay in cache anyway.
constexpr int64_t kLeastElements = 16384;

class Chain {
 public:
  Chain(Rewriter& rewriter, const Dims& dims) : rewriter_(rewriter), dims_(dims) {}

  bool Takes(const Node& node) const {
    const auto is_float = [&](ValueId id) {
      return rewriter_.DimsOf(id) && rewriter_.graph().tensor(id).dtype() == DataType::kFloat32;
    };
    return !node.op->is_gradient() && (ActivationOf(*node.op) || BinaryOf(*node.op)) &&
           std::ranges::all_of(node.Reads(), is_float) &&
           rewriter_.DimsOf(node.Output("Out")) == dims_;
  }

  // Adds the op, after those that only it reads from.
  void Add(Node& node) {
    ++started_;
    for (const ValueId id : node.Reads()) {
      Node* producer = rewriter_.Producer(id);
      if (producer != nullptr && rewriter_.OnlyReader(id) == &node && started_ < kMostMembers &&
          Takes(*producer))
        Add(*producer);
    }
    members_.push_back(&node);
  }

  void Finish() {
    if (members_.size() < 2) return;
    // The first round finds the inputs, after which the results are numbered.
    for (const Node* node : members_) {
      for (const ValueId id : node->Reads()) Operand(*node, id);
    }
    std::vector<int> functions, lefts, rights;
    std::vector<double> parameters;
    for (const Node* node : members_) {
      const std::optional<Binary> binary = BinaryOf(*node->op);
      const Activation f = ActivationOf(*node->op).value_or(Activation());
      functions.push_back(binary ? static_cast<int>(*binary) : static_cast<int>(f.kind));
      lefts.push_back(Operand(*node, node->Input("X")));
      rights.push_back(binary ? Operand(*node, node->Input("Y")) : -1);
      parameters.insert(parameters.end(), {f.a, f.b, f.c});
    }
    rewriter_.Fuse(members_, {{"fused_elementwise",
                               {{"X", inputs_}},
                               {{"Out", {members_.back()->Output("Out")}}},
                               {{"rank", dims_.rank()},
                                {"axes", axes_},
                                {"functions", functions},
                                {"lefts", lefts},
                                {"rights", rights},
                                {"parameters", parameters}}}});
  }

 private:
  int Operand(const Node& reader, ValueId id) {
    const auto member = std::ranges::find(members_, rewriter_.Producer(id));
    if (member != members_.end())
      return static_cast<int>(std::ssize(inputs_) + (member - members_.begin()));
    const int missing = dims_.rank() - rewriter_.graph().tensor(id).rank();
    const int given = reader.op->desc().Attr("axis", -1);
    const int axis = missing == 0 ? 0 : given < 0 ? missing + given + 1 : given;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] == id && axes_[i] == axis) return static_cast<int>(i);
    }
    inputs_.push_back(id);
    axes_.push_back(axis);
    return static_cast<int>(inputs_.size()) - 1;
  }

  Rewriter& rewriter_;
  Dims dims_;
  size_t started_ = 0;
  std::vector<Node*> members_;
  std::vector<ValueId> inputs_;
  std::vector<int> axes_;
};

void Match(Rewriter& rewriter, Node& last) {
  if (!rewriter.on_host() || last.op->outputs().size() != 1) return;
  const std::optional<Dims> dims = rewriter.DimsOf(last.Writes()[0]);
  if (!dims || (dims->known() && dims->numel() < kLeastElements) ||
      (dims->rank() == 2 && (*dims)[1] == 1))
    return;
  Chain chain(rewriter, *dims);
  if (!chain.Takes(last)) return;
  chain.Add(last);
  chain.Finish();
}

}  // namespace

OARLOCK_REGISTER(r) { AddFusion({.name = "elementwise", .match = &Match, .of_fused_ops = true}); }

}  // namespace oarlock
