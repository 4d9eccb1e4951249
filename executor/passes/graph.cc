#include "executor/passes/graph.h"

#include <algorithm>

namespace oarlock {
namespace {

std::vector<ValueId> Ids(std::vector<ValueId> ids, const std::vector<Use>& uses) {
  for (const Use& use : uses) ids.push_back(use.slot->index);
  return ids;
}

}  // namespace

std::string ToString(const Origin& origin) {
  return Cat(origin.type, " (op ", origin.index, " of block ", origin.block, ')');
}

std::vector<ValueId> Node::Reads() const { return op ? Ids(also_reads, op->inputs()) : also_reads; }
std::vector<ValueId> Node::Writes() const {
  return op ? Ids(also_writes, op->outputs()) : also_writes;
}

std::string ExplainFailure(const Node& node, const ShapeContext* values, std::string_view message) {
  constexpr size_t kShown = 3;
  if (node.members.empty()) return std::string(message);
  std::string text = Join(std::span(node.members).first(std::min(kShown, node.members.size())));
  if (node.members.size() > kShown) text += Cat(" and ", node.members.size() - kShown, " more");
  if (node.members.size() > 1) text += Cat(", fused as ", node.op->type());
  text += Cat(": ", message);
  // An op inside a sub-block has said all this of itself.
  if (node.op && node.op->desc().sub_block() >= 0) return text;
  if (node.op && values != nullptr) text += node.op->DescribeVariables(*values);
  const Names& callstack = node.members[0].callstack;
  if (!callstack.empty()) text += "\n  the op was created at:";
  for (std::string_view line : callstack)
    text += Cat("\n  ", line.substr(0, line.find_last_not_of('\n') + 1));
  return text;
}

ValueId Graph::AddValue(const std::string& name, Value::Source source) {
  const auto id = static_cast<ValueId>(values.size());
  values.push_back({name, source, id});
  shapes.Bind(id, &values.back().meta);
  return id;
}

Node Graph::MakeNode(const NewOp& spec, const OpInfo* info) const {
  OpDesc desc{spec.type, {}, {}, spec.attrs};
  const auto name = [&](const auto& slots, Arguments& arguments) {
    for (const auto& [slot, ids] : slots) {
      for (ValueId id : ids) arguments[slot].push_back(id < 0 ? kEmptyName : values[id].name);
    }
  };
  name(spec.inputs, desc.inputs);
  name(spec.outputs, desc.outputs);
  Node node;
  node.op = info != nullptr ? info->create() : CreateOperator(desc, site);
  if (info != nullptr) node.op->Bind(*info, &desc, site);
  // A slot's uses come in the order of its variables.
  const auto bind = [](auto slots, const std::vector<Use>& uses) {
    for (auto& [slot, ids] : slots) {
      std::erase(ids, -1);
      std::ranges::reverse(ids);
    }
    for (const Use& use : uses) {
      std::vector<ValueId>& ids = slots[use.spec->name];
      Require(!ids.empty(), "a fusion left slot ", use.spec->name, " without a value");
      use.slot->index = ids.back();
      ids.pop_back();
    }
  };
  bind(spec.inputs, node.op->inputs());
  bind(spec.outputs, node.op->outputs());
  return node;
}

void Graph::Guess(const Node& node) {
  for (ValueId id : node.Writes()) {
    Value& value = values[id];
    value.guessed = true;
    if (value.storage != id) continue;
    const VarDesc* declared = Declaration(id);
    value.meta = declared != nullptr ? declared->Prototype() : Variable();
  }
}

void Graph::Infer(const Node& node) {
  const bool guessed =
      std::ranges::any_of(node.Reads(), [&](ValueId id) { return values[id].guessed; });
  for (const Use& use : node.op->inputs()) {
    const Variable& meta = shapes.variable(*use.slot);
    const bool takes_sparse = use.spec->sparse || use.spec->shape_only;
    Require(use.spec->any_kind || meta.Is<Tensor>() || (takes_sparse && meta.Is<SelectedRows>()),
            use, " cannot be a ", meta.kind_name());
  }
  shapes.Enter(*node.op);
  try {
    node.op->InferShapes(shapes);
  } catch (const Error&) {
    shapes.TakeUnknown();
    if (!guessed) throw;
    return Guess(node);
  }
  for (ValueId id : node.Writes()) values[id].guessed = guessed;
  for (ValueId id : shapes.TakeUnknown()) {
    values[id].guessed = true;
    const VarDesc* declared = Declaration(id);
    if (declared == nullptr || !values[id].meta.Is<Tensor>()) continue;
    values[id].meta.mutable_tensor().Resize(tensor(id).dtype(),
                                            Dims::Filled(declared->type.dims.rank(), kUnknown));
  }
}

}  // namespace oarlock
