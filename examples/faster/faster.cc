// A plug-in that changes how built-in ops run: a kernel of its own for relu, and a fusion.
#include "executor/passes/fusion.h"

namespace oarlock {
namespace {

void Relu(const OperatorWithKernel& op, Frame& f) {
  const Slot x = op.Input("X");
  std::ranges::transform(std::span(f.Read<float>(x), f.numel(x)), f.Write<float>(op.Output("Out")),
                         [](float value) { return value < 0 ? 0 : value; });
}

// x * sigmoid(x) is silu(x).
void MatchSilu(Rewriter& rewriter, Node& product) {
  if (product.op->type() != "elementwise_mul") return;
  const ValueId x = product.op->Input("X").index;
  Node* sigmoid = rewriter.Producer(product.op->Input("Y").index, {"sigmoid"});
  if (sigmoid == nullptr || sigmoid->op->Input("X").index != x) return;
  rewriter.Fuse({sigmoid, &product},
                {{"silu", {{"X", {x}}}, {{"Out", {product.op->Output("Out").index}}}}});
}

}  // namespace

OARLOCK_REGISTER(r) {
  r.AddKernel("relu", {{Library::kCpu, DataType::kFloat32}, &Relu});
  AddFusion({"silu", &MatchSilu});
}

}  // namespace oarlock
