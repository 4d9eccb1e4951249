#include "executor/runtime/program_builder.h"

#include "executor/passes/graph.h"

namespace oarlock {
namespace {

VarDesc DeclarationOf(const Variable& meta) {
  const auto type_of = [](const Tensor& tensor) {
    return TensorType{tensor.dtype(), tensor.dims(), tensor.lod().levels()};
  };
  if (meta.Is<Tensor>()) return {.type = type_of(meta.tensor())};
  if (meta.Is<SelectedRows>()) {
    return {.kind = VarKind::kSelectedRows,
            .type = {meta.tensor().dtype(),
                     meta.tensor().dims().With(0, meta.Get<SelectedRows>().height)}};
  }
  if (meta.Is<TensorArray>()) {
    const auto& elements = meta.Get<TensorArray>();
    return {.kind = VarKind::kTensorArray,
            .type = elements.empty() ? TensorType() : type_of(elements[0])};
  }
  return {.kind = meta.Is<RankTable>() ? VarKind::kRankTable : VarKind::kStepScopes};
}

void RequireKernel(const OperatorBase& op, const ShapeContext& shapes) {
  const auto* computing = dynamic_cast<const OperatorWithKernel*>(&op);
  if (computing == nullptr) return;
  const DataType dtype = ChooseKernel(*computing, shapes, {}).dtype;
  for (const Use& use : op.inputs()) {
    if (shapes.variable(*use.slot).has_tensor()) InputType(use, shapes.dtype(*use.slot), dtype);
  }
}

// Paddle needs an op with a sub-block to list what that block reads and writes.
void ListImplicitVariables(const OperatorBase& op, OpDesc& desc) {
  for (const SlotSpec& spec : op.schema().slots) {
    if (!spec.implicit) continue;
    const bool conditional = !spec.is_output && desc.type == "conditional_block";
    (spec.is_output ? desc.outputs : desc.inputs)[conditional ? "Input" : spec.name] = spec.names;
  }
}

}  // namespace

void ProgramBuilder::Declare(int block, int index, const OpDesc& op, bool overwrite) {
  Graph graph(program, block);
  Node node;
  node.members = {{op.type, block, index, op.Attr<Names>("op_callstack", {})}};
  bool guessed = false;
  try {
    for (const std::string& name : op.AllInputs()) {
      Require(program.FindVar(block, name) != nullptr, Quoted(name),
              " is not a variable here; one made in a branch or a loop body leaves it only as a "
              "result");
    }
    node.op = CreateOperator(op, graph.site);
    for (const auto* uses : {&node.op->inputs(), &node.op->outputs()}) {
      for (const Use& use : *uses) {
        Value& value = graph.values[use.slot->index = graph.AddValue(use.variable)];
        const VarDesc* declared = program.FindVar(block, use.variable);
        if (declared == nullptr || (use.spec->is_output && declared->kind != VarKind::kTensorArray))
          continue;
        value.meta = declared->Prototype();
        guessed |= value.guessed = guessed_.contains(use.variable);
      }
    }
    if (op.sub_block() < 0) graph.Infer(node);
    if (!guessed) RequireKernel(*node.op, graph.shapes);
  } catch (const Error& error) {
    Fail(ExplainFailure(node, &graph.shapes, error.what()));
  }
  for (const Use& use : node.op->outputs()) {
    const Value& value = graph.values[use.slot->index];
    const VarDesc* declared = program.FindVar(block, use.variable);
    if (use.variable.empty()) continue;
    if (declared == nullptr) {
      program.blocks[block].vars[use.variable] =
          op.sub_block() < 0 ? DeclarationOf(value.meta) : VarDesc{.kind = VarKind::kStepScopes};
      if (value.guessed) guessed_.insert(use.variable);
    } else if (overwrite && !declared->persistable && !value.guessed && op.sub_block() < 0) {
      program.blocks[block].vars[use.variable] = DeclarationOf(value.meta);
    }
  }
}

void ProgramBuilder::Append(int block, OpDesc op) {
  std::vector<OpDesc>& ops = program.blocks.at(block).ops;
  Declare(block, static_cast<int>(ops.size()), op, false);
  if (op.sub_block() >= 0) ListImplicitVariables(*CreateOperator(op, {&program, block}), op);
  ops.push_back(std::move(op));
}

void ProgramBuilder::Rename(const std::string& from, const std::string& to) {
  if (guessed_.erase(from) > 0) guessed_.insert(to);
  for (BlockDesc& block : program.blocks) {
    if (auto var = block.vars.extract(from)) block.vars[to] = std::move(var.mapped());
    for (OpDesc& op : block.ops) {
      for (Arguments* side : {&op.inputs, &op.outputs}) {
        for (auto& [slot, names] : *side) std::ranges::replace(names, from, to);
      }
    }
  }
}

void ProgramBuilder::Reopen() {
  std::erase_if(program.blocks[0].ops,
                [](const OpDesc& op) { return op.type == "feed" || op.type == "fetch"; });
  for (BlockDesc& block : program.blocks) {
    for (auto& [name, var] : block.vars) var.stop_gradient = false;
    for (OpDesc& op : block.ops) {
      // Paddle saves a norm that was in test mode with both of these.
      if (op.Attr("is_test", false)) op.attrs.erase("use_global_stats");
      op.attrs.erase("is_test");
      const OpInfo* info = Registry::Get().Find(op.type);
      if (info == nullptr || op.AllOutputs().empty()) continue;
      for (const SlotSpec& spec : info->schema().slots) {
        if (!spec.is_output || !(spec.saved || spec.saved_shape) || !op.Output(spec.name).empty())
          continue;
        const std::string name = Cat(op.AllOutputs()[0], '@', spec.name);
        op.outputs[spec.name] = {name};
        block.vars[name];
      }
    }
  }
  for (int i = 0; i < std::ssize(program.blocks[0].ops); ++i) {
    try {
      Declare(0, i, program.blocks[0].ops[i], true);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The file's declarations stand, and a plan that needs the op reports the fault.
    }
  }
}

void ProgramBuilder::AppendUpdates(Program& startup, const std::vector<ParamGrad>& grads,
                                   const std::string& type, const Attributes& attrs,
                                   const std::string& rate) {
  if (grads.empty()) return;
  AppendOptimizer(program, startup, grads, {.type = type, .attrs = attrs});
  std::vector<OpDesc>& ops = program.blocks[0].ops;
  const std::string fixed = ops.back().OnlyInput("LearningRate");
  for (OpDesc& op : std::span(ops).last(grads.size())) op.inputs["LearningRate"] = {rate};
  for (Program* holder : {&program, &startup}) holder->blocks[0].vars.erase(fixed);
  std::erase_if(startup.blocks[0].ops,
                [&](const OpDesc& op) { return op.AllOutputs() == Names{fixed}; });
}

}  // namespace oarlock
