#include <algorithm>

#include "executor/passes/passes.h"
#include "kernels/check/finite.h"

namespace oarlock {
namespace {

struct Gate final : OperatorBase {
  InList values;

  void Describe(Schema& s) override {
    s.Input("X", values).AnyKind();
    s.SideEffect();
  }
  void InferShape(ShapeContext&) const override {}
  void Run(Frame& f) const override {
    const std::span tensors(f.worker().host.Scratch<const Tensor*>(std::ssize(values)),
                            values.size());
    std::ranges::transform(values, tensors.begin(), [&](Slot slot) { return &f.tensor(slot); });
    if (AllFinite(f.worker().host, f.worker().device, tensors)) return;
    for (const Use& use : inputs()) {
      if (const auto fault = DescribeNotFinite(f.variable(*use.slot))) {
        throw NotFinite(
            Cat(Quoted(use.variable), ' ', *fault,
                "; the step changed nothing. --check_nan_inf finds the first op at fault"));
      }
    }
  }
};

}  // namespace

void AddGate(Graph& graph) {
  // Each round is the ops that are ready without an optimizer, the gate, and the optimizers that
  // are then ready. Only a program whose gradients depend on an update has two gates.
  std::list<Node> waiting = std::exchange(graph.nodes, {});
  std::vector<bool> pending(graph.values.size());
  for (bool first = true; !waiting.empty(); first = false) {
    std::vector<ValueId> checked;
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
      if (updates) checked.push_back(op.Input("Grad").index);
      if ((op.desc().role() & (kRoleLoss | kRoleBackward)) == kRoleLoss && !op.outputs().empty()) {
        const ValueId loss = op.outputs()[0].slot->index;
        if (graph.values[loss].meta.has_tensor()) checked.insert(checked.begin(), loss);
      }
      std::list<Node>& target = updates ? optimizers : graph.nodes;
      target.splice(target.end(), waiting, node);
    }
    if (!checked.empty())
      graph.nodes.push_back(graph.MakeNode({"gate", {{"X", checked}}}, PrivateOp<Gate>("gate")));
    graph.nodes.splice(graph.nodes.end(), optimizers);
    pending.assign(pending.size(), false);
  }
}

}  // namespace oarlock
