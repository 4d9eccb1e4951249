// A product with a matrix, then a bias, an activation or both, as one step; and their gradients.
#include "executor/passes/fusion.h"
#include "operators/math/activation.h"

namespace oarlock {
namespace {

struct Layer {
  std::vector<Node*> members;
  Attributes attrs;
  int64_t outputs = 0;

  // False unless `product`, or the op whose gradient it is, multiplies by one float matrix.
  bool AddProduct(const Rewriter& rewriter, Node* product) {
    if (product == nullptr) return false;
    const OperatorBase& op = *product->op;
    const std::optional<Dims> weights = rewriter.DimsOf(product->Input("Y"));
    if (!weights || weights->rank() != 2 || !weights->known()) return false;
    const DataType dtype = rewriter.graph().tensor(product->Input("Y")).dtype();
    if (dtype != DataType::kFloat32 && dtype != DataType::kFloat64) return false;
    const OpDesc& desc = op.desc();
    const bool transposed = desc.Attr("transpose_Y", false) || desc.Attr("trans_y", false);
    if (desc.Attr("transpose_X", false) || desc.Attr("trans_x", false) ||
        desc.Attr("alpha", 1.0F) != 1)
      return false;
    attrs["x_num_col_dims"] =
        op.schema().type() == "mul" ? op.Attr("x_num_col_dims") : Attribute(-1);
    attrs["transpose_w"] = transposed;
    outputs = (*weights)[transposed ? 0 : 1];
    members.push_back(product);
    return true;
  }

  // False unless `add` adds a vector along the last axis of `sum`.
  bool AddBias(const Rewriter& rewriter, Node* add, ValueId sum) {
    const int axis = add->op->desc().Attr("axis", -1);
    const ValueId bias = add->Input("Y");
    const Tensor& result = rewriter.graph().tensor(sum);
    members.push_back(add);
    return rewriter.DimsOf(bias) == Dims{outputs} &&
           rewriter.graph().tensor(bias).dtype() == result.dtype() &&
           (axis == -1 || axis == result.rank() - 1);
  }

  void AddActivation(Node* node, const Activation& activation) {
    members.push_back(node);
    attrs.merge(AttributesOf(activation));
  }
};

// `last` is the activation or the addition.
void MatchForward(Rewriter& rewriter, Node& last) {
  const std::optional<Activation> activation =
      last.op->is_gradient() ? std::nullopt : ActivationOf(*last.op);
  if (!activation && last.op->type() != "elementwise_add") return;

  Node* add = activation ? rewriter.Producer(last.Input("X"), {"elementwise_add"}) : &last;
  const ValueId product_out = (add != nullptr ? add : &last)->Input("X");
  Node* product = rewriter.Producer(product_out, {"mul", "matmul", "matmul_v2"});
  Layer layer;
  if (!layer.AddProduct(rewriter, product) ||
      (add != nullptr && !layer.AddBias(rewriter, add, product_out)))
    return;
  if (activation) layer.AddActivation(&last, *activation);
  rewriter.Fuse(layer.members, {{"fused_dense",
                                 {{"X", {product->Input("X")}},
                                  {"W", {product->Input("Y")}},
                                  {"Bias", {add != nullptr ? add->Input("Y") : -1}}},
                                 {{"Out", {last.Output("Out")}}},
                                 layer.attrs}});
}

void MatchBackward(Rewriter& rewriter, Node& product) {
  const std::string& type = product.op->type();
  Layer layer;
  if ((type != "mul_grad" && type != "matmul_grad" && type != "matmul_v2_grad") ||
      !layer.AddProduct(rewriter, &product))
    return;
  NewOp fused{"fused_dense_grad",
              {{"X", {product.Input("X")}}, {"W", {product.Input("Y")}}},
              {{"X@GRAD", {product.Output("X@GRAD")}}, {"W@GRAD", {product.Output("Y@GRAD")}}}};
  ValueId grad = product.Input("Out@GRAD");
  if (Node* add = rewriter.Producer(grad, {"elementwise_add_grad"})) {
    if (add->Output("X@GRAD") != grad || !layer.AddBias(rewriter, add, grad)) return;
    fused.inputs["Bias"] = {add->Input("Y")};
    fused.outputs["Bias@GRAD"] = {add->Output("Y@GRAD")};
    grad = add->Input("Out@GRAD");
  }
  Node* before = rewriter.OnlyReader(grad) != nullptr ? rewriter.Producer(grad) : nullptr;
  const auto activation =
      before != nullptr && before->op->is_gradient() ? ActivationOf(*before->op) : std::nullopt;
  if (activation && SavedFor(*activation) == Activation::kY) {
    layer.AddActivation(before, *activation);
    fused.inputs["Out"] = {before->Input("Out")};
    grad = before->Input("Out@GRAD");
  }
  fused.inputs["Out@GRAD"] = {grad};
  fused.attrs = layer.attrs;
  if (layer.members.size() > 1) rewriter.Fuse(layer.members, {fused});
}

}  // namespace

OARLOCK_REGISTER(r) {
  AddFusion({"dense", &MatchBackward, /*of_gradients=*/true});
  AddFusion({"dense", &MatchForward});
}

}  // namespace oarlock
