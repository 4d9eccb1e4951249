#include <algorithm>

#include "executor/passes/passes.h"
#include "executor/passes/state.h"
#include "framework/base/communicator.h"
#include "kernels/check/finite.h"

namespace oarlock {
namespace {

struct Gate final : OperatorBase {
  InList values;
  int64_t squared;

  void Describe(Schema& s) override {
    s.Input("X", values).AnyKind();
    s.Attr("squared", squared, 0, "the first of X, whose squares must be finite too");

    s.SideEffect();
  }
  void InferShape(ShapeContext&) const override {}
  void Run(Frame& f) const override {
    const std::span tensors(f.worker().host.Scratch<const Tensor*>(std::ssize(values)),
                            values.size());
    std::ranges::transform(values, tensors.begin(), [&](Slot slot) { return &f.tensor(slot); });
    if (!OnAnyRank(!AllFinite(f.worker().host, f.worker().device, tensors, squared))) return;
    for (const Use& use : inputs()) {
      if (const auto fault =
              DescribeNotFinite(f.variable(*use.slot), &use - inputs().data() < squared))
        throw NotFinite(Cat(Quoted(use.variable), ' ', *fault));
    }
    throw NotFinite("another rank's gradients are not finite");
  }
};

}  // namespace

void AddGate(Graph& graph) {
  // Each round is the ops that are ready without an optimizer, the gate, and the optimizers that
  // are then ready. Only a program whose gradients depend on an update has two gates.
  std::list<Node> waiting = std::exchange(graph.nodes, {});
  std::vector<bool> pending(graph.values.size());
  const std::vector<ValueId> state = StateOf(graph);
  for (bool first = true; !waiting.empty(); first = false) {
    std::vector<ValueId> checked;
    std::vector<ValueId> squared;  // by their optimizers, whose state would otherwise overflow
    std::list<Node> optimizers;
    for (auto next = waiting.begin(); next != waiting.end();) {
      const auto node = next++;
      const OperatorBase& op = *node->op;
      const bool ready =
          std::ranges::none_of(node->Reads(), [&](ValueId id) { return pending[id]; });
      const bool updates = op.schema().optimizer;
      for (ValueId id : node->Writes()) pending[id] = !ready || updates;
      if (!ready) continue;
      node->after_gate = updates || !first;
      const bool linear = op.type() == "sgd" || op.type() == "momentum";
      if (updates) (linear ? checked : squared).push_back(op.Input("Grad").index);
      if ((op.desc().role() & (kRoleLoss | kRoleBackward)) == kRoleLoss && !op.outputs().empty()) {
        const ValueId loss = op.outputs()[0].slot->index;
        if (graph.values[loss].meta.has_tensor()) checked.insert(checked.begin(), loss);
      }
      for (const ValueId id : node->after_gate ? std::vector<ValueId>() : node->Writes()) {
        if (std::ranges::count(state, id) > 0 && IsFloat(graph.tensor(id).dtype()))
          checked.push_back(id);
      }
      std::list<Node>& target = updates ? optimizers : graph.nodes;
      target.splice(target.end(), waiting, node);
    }
    checked.insert(checked.begin(), squared.begin(), squared.end());
    const NewOp gate{"gate", {{"X", checked}}, {}, {{"squared", int64_t{std::ssize(squared)}}}};
    if (!checked.empty()) graph.nodes.push_back(graph.MakeNode(gate, PrivateOp<Gate>("gate")));
    graph.nodes.splice(graph.nodes.end(), optimizers);
    pending.assign(pending.size(), false);
  }
}

}  // namespace oarlock
