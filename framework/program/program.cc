#include "framework/program/program.h"

#include <algorithm>

#include "framework/base/causes.h"

namespace oarlock {
namespace {

const Names& Lookup(const Arguments& arguments, const std::string& slot) {
  static const Names kNone;
  const auto found = arguments.find(slot);
  return found == arguments.end() ? kNone : found->second;
}

const std::string& Only(const OpDesc& op, const Arguments& arguments, const std::string& slot) {
  const Names& names = Lookup(arguments, slot);
  Require(names.size() == 1, op.type, " needs one variable in slot ", slot, ", but has ",
          names.size());
  return names[0];
}

Names Flatten(const Arguments& arguments) {
  Names all;
  for (const auto& [slot, names] : arguments) {
    std::ranges::remove_copy(names, std::back_inserter(all), kEmptyName);
  }
  return all;
}

std::string Describe(const Arguments& arguments) {
  Names slots;
  for (const auto& [slot, names] : arguments) {
    if (!names.empty()) slots.push_back(Cat(slot, '=', names.size() == 1 ? names[0] : Cat(names)));
  }
  return Cat('(', Join(slots), ')');
}

Names ByColumn(const BlockDesc& block, const std::string& type) {
  std::multimap<int, std::string> columns;
  for (const OpDesc& op : block.ops) {
    if (op.type != type) continue;
    columns.emplace(op.Attr("col", 0), type == "feed" ? op.OnlyOutput("Out") : op.OnlyInput("X"));
  }
  Names names;
  for (const auto& [column, name] : columns) names.push_back(name);
  return names;
}

}  // namespace

Variable VarDesc::Prototype() const {
  Tensor tensor;
  tensor.Resize(type.dtype, type.dims);
  if (!type.dims.empty()) tensor.set_lod(LoD::Unknown(type.lod_levels));
  Variable variable;
  if (kind == VarKind::kTensor) {
    variable = tensor;
  } else if (kind == VarKind::kSelectedRows) {
    Require(!type.dims.empty(), "a SelectedRows must be declared with dims");
    tensor.Resize(type.dtype, type.dims.With(0, kUnknown));
    Tensor rows;
    rows.Resize(DataType::kInt64, {kUnknown});
    variable = SelectedRows{rows, tensor, type.dims[0]};
  } else if (kind == VarKind::kTensorArray) {
    variable = TensorArray{tensor};  // stands for every element
  } else if (kind == VarKind::kRankTable) {
    variable.Become<RankTable>();
  } else {
    variable.Become<ResourceHandle>();
  }
  return variable;
}

const Names& OpDesc::Input(const std::string& slot) const { return Lookup(inputs, slot); }
const Names& OpDesc::Output(const std::string& slot) const { return Lookup(outputs, slot); }
const std::string& OpDesc::OnlyInput(const std::string& slot) const {
  return Only(*this, inputs, slot);
}
const std::string& OpDesc::OnlyOutput(const std::string& slot) const {
  return Only(*this, outputs, slot);
}
Names OpDesc::AllInputs() const { return Flatten(inputs); }
Names OpDesc::AllOutputs() const { return Flatten(outputs); }

std::string ToString(const OpDesc& op) {
  Names attrs;
  for (const auto& [name, value] : op.attrs) {
    if (!name.starts_with("op_")) attrs.push_back(Cat(name, '=', value));
  }
  return Printable(Cat(op.type, Describe(op.inputs), " -> ", Describe(op.outputs),
                       attrs.empty() ? "" : Cat(" {", Join(attrs), '}')));
}

const VarDesc* Program::FindVar(int block, const std::string& name) const {
  // Both links lead to lower indices, so the highest one pending is never reached twice.
  for (std::vector<int> pending{block}; !pending.empty();) {
    const int at = *std::ranges::max_element(pending);
    std::erase(pending, at);
    const auto found = blocks[at].vars.find(name);
    if (found != blocks[at].vars.end()) return &found->second;
    for (int next : {blocks[at].parent, blocks[at].forward}) {
      if (next >= 0) pending.push_back(next);
    }
  }
  return nullptr;
}

Names Program::FeedNames() const { return ByColumn(blocks[0], "feed"); }
Names Program::FetchNames() const { return ByColumn(blocks[0], "fetch"); }

std::map<std::string, const VarDesc*> Program::StoredVars() const {
  std::map<std::string, const VarDesc*> stored;
  for (const BlockDesc& block : blocks) {
    for (const auto& [name, var] : block.vars) {
      if (var.stored()) stored.emplace(name, &var);
    }
  }
  return stored;
}

void Program::SetTestMode() {
  for (BlockDesc& block : blocks) {
    for (OpDesc& op : block.ops) op.attrs["is_test"] = true;
  }
}

}  // namespace oarlock
