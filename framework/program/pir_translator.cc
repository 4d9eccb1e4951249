#include "framework/program/pir_translator.h"

#include <algorithm>
#include <utility>

#include "framework/program/feed_fetch.h"
#include "framework/program/pir_rules.h"

namespace oarlock::pir {
namespace {

constexpr int64_t kMostScalars = 1024;

// The operand that an op writes its first result over, if any.
std::optional<size_t> Overwrites(const Op& op) {
  if (op.name == "assign_out_") return 1;
  // These write their statistics in place, or nothing.
  if (op.name.ends_with("batch_norm_") || op.name == "share_data_") return std::nullopt;
  return op.name.ends_with('_') ? std::optional<size_t>(0) : std::nullopt;
}

bool FitsInt(int64_t value) { return std::in_range<int>(value); }

bool IsEmptyList(const Attribute& value) { return value.is_list() && value.is_off(); }

void Fold(const OperandRule& rule, const Attribute& constant, Attributes& attrs) {
  if (rule.kind == OperandRule::kFill) {
    attrs.merge(FillAttributes(constant));
  } else if (rule.kind == OperandRule::kReal) {
    attrs[rule.attribute] = constant.As<float>();
  } else if (rule.kind == OperandRule::kInt) {
    attrs[rule.attribute] = Narrowed(constant.As<int64_t>());
  } else {
    auto values = constant.As<std::vector<int64_t>>();
    // An open end is the largest int64 in PIR, and the largest int32 before it.
    if (rule.attribute == "starts" || rule.attribute == "ends") {
      for (int64_t& at : values) {
        if (at > INT64_MAX / 2 || at < INT64_MIN / 2) at = at > 0 ? INT32_MAX : -INT32_MAX;
      }
    }
    attrs[rule.attribute] = Narrowed(values);
  }
}

}  // namespace

Attribute Narrowed(Attribute value) {
  if (value.type == Attribute::kFloat64) return value.As<float>();
  if (value.type == Attribute::kFloat64s) return value.As<std::vector<float>>();
  if (!std::ranges::all_of(value.ints, FitsInt)) return value;
  if (value.type == Attribute::kLong) value.type = Attribute::kInt;
  if (value.type == Attribute::kLongs) value.type = Attribute::kInts;
  return value;
}

Attributes FillAttributes(const Attribute& value) {
  return {{"value", value.As<float>()},
          {"str_value", value.ints.empty() ? Cat(value.As<double>()) : Cat(value.As<int64_t>())}};
}

const Value* Translator::FindOperand(const Op& op, size_t index) const {
  if (index >= op.operands.size() || op.operands[index] == kAbsent) return nullptr;
  const auto found = values_.find(op.operands[index]);
  Require(found != values_.end(), "operand ", index, " is value ", op.operands[index],
          ", which no op before it gives");
  return &found->second;
}

const Value& Translator::Operand(const Op& op, size_t index) const {
  const Value* value = FindOperand(op, index);
  Require(value != nullptr, "operand ", index, " is missing");
  return *value;
}

const std::string& Translator::Input(const Op& op, size_t index) const {
  const Names& names = Operand(op, index).names;
  Require(names.size() == 1, "operand ", index, " must be one tensor");
  return names[0];
}

const VarDesc& Translator::Var(const std::string& name) const {
  return program_.blocks[home_.at(name)].vars.at(name);
}

void Translator::AddVariable(const std::string& name, VarDesc var) {
  Require(!name.empty(), "a name is empty");
  Require(home_.emplace(name, block_).second, "two values are named ", Quoted(name));
  program_.blocks[block_].vars[name] = std::move(var);
}

Value& Translator::Bind(int64_t id, Value value) {
  const auto [entry, is_new] = values_.emplace(id, std::move(value));
  Require(is_new && id != kAbsent, "the number ", id, " cannot be given to another value");
  return entry->second;
}

Value& Translator::Declare(const Op& op, size_t index) {
  Require(index < op.results.size(), "result ", index, " is missing");
  const Result& result = op.results[index];
  if (const auto operand = Overwrites(op); operand && index == 0 && !result.is_list) {
    const std::string& target = Input(op, *operand);
    const TensorType& before = Var(target).type;
    const TensorType& after = result.types[0].type;
    // An in-place cast or reshape leaves the old value as it was.
    if (Var(target).kind != VarKind::kTensor || *operand > 0 ||
        (before.dtype == after.dtype && before.dims.rank() == after.dims.rank() &&
         Agree(before.dims, after.dims))) {
      return Bind(result.id, {{target}});
    }
  }
  Value value;
  for (const VarDesc& type : result.types) {
    std::string name = Cat(op.name, '.', result.id);
    if (result.is_list) {
      name += Cat('.', value.names.size());
    } else if (fetched_as_.contains(result.id) && !home_.contains(fetched_as_[result.id])) {
      name = fetched_as_[result.id];
    }
    AddVariable(name, type);
    value.names.push_back(name);
  }
  return Bind(result.id, std::move(value));
}

const std::string& Translator::Output(const Op& op) {
  const Names& names = Declare(op, 0).names;
  Require(names.size() == 1, "its result must be one tensor");
  return names[0];
}

std::string Translator::Temporary(const VarDesc& like) {
  std::string name = Cat("pir.tmp_", home_.size());
  AddVariable(name, {like.kind, like.type});
  return name;
}

std::string Translator::Temporary(DataType dtype, const Dims& dims) {
  return Temporary({VarKind::kTensor, {dtype, dims}});
}

OpDesc& Translator::Emit(OpDesc op) {
  return program_.blocks[block_].ops.emplace_back(std::move(op));
}

std::string Translator::Compute(const std::string& type, Arguments inputs, Attributes attrs,
                                std::string out) {
  if (out.empty()) out = Temporary(Var(inputs.at("X").at(0)));
  Emit({type, std::move(inputs), {{"Out", {out}}}, std::move(attrs)});
  return out;
}

void Translator::Assign(const std::string& from, const std::string& to) {
  if (from != to) Compute("assign", {{"X", {from}}}, {}, to);
}

std::string Translator::Cast(const std::string& name, DataType dtype) {
  if (TypeOf(name) == dtype) return name;
  return Compute("cast", {{"X", {name}}}, {{"in_dtype", TypeOf(name)}, {"out_dtype", dtype}},
                 Temporary(dtype, Var(name).type.dims));
}

// One tensor for each integer of a list.
Names Translator::Scalars(const Value& value) {
  if (!value.parts.empty()) return value.parts;
  if (value.names.size() != 1) return value.names;
  const TensorType& type = Var(value.names[0]).type;
  const int64_t count = type.dims.numel();
  Require(count >= 0 && count <= kMostScalars, "a list of integers has the dims ", type.dims);
  if (count == 1) return value.names;
  Names parts;
  while (std::ssize(parts) < count) parts.push_back(Temporary(type.dtype, {1}));
  Emit({"split", {{"X", value.names}}, {{"Out", parts}}, {{"num", Narrowed(count)}, {"axis", 0}}});
  return parts;
}

OpDesc& Translator::Apply(const Op& op, const std::string& name) {
  const Rule& rule = Rules().at(name);
  OpDesc desc{rule.type, {}, {}, rule.fixed};
  for (const auto& [attribute, value] : op.attrs) {
    const auto renamed = rule.renamed.find(attribute);
    if (renamed != rule.renamed.end()) {
      if (!renamed->second.empty()) desc.attrs[renamed->second] = Narrowed(value);
    } else if (!IsEmptyList(value)) {  // an empty one is the default, and PIR gives it no type
      desc.attrs[attribute] = Narrowed(value);
    }
  }
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Value* value = FindOperand(op, i);
    if (value == nullptr) continue;
    Require(i < rule.operands.size(), "it has more than ", rule.operands.size(), " operands");
    const OperandRule& to = rule.operands[i];
    if (to.kind == OperandRule::kInt32) {
      for (const std::string& item : value->names) {
        desc.inputs[to.slot].push_back(Cast(item, DataType::kInt32));
      }
    } else if (to.kind != OperandRule::kTensor && value->constant) {
      Fold(to, *value->constant, desc.attrs);
    } else if (to.slot.empty()) {
      if (to.kind == OperandRule::kTensor) continue;
      untranslated_.insert(Cat(op.name, " with a computed ", to.attribute));
    } else if (to.kind == OperandRule::kEach) {
      const size_t count = (desc.inputs[to.slot] = Scalars(*value)).size();
      desc.attrs[to.attribute] = std::vector<int>(count, -1);
    } else if (to.kind == OperandRule::kInts && value->names.size() > 1) {
      const std::string list = Temporary(TypeOf(value->names[0]), {std::ssize(value->names)});
      Emit({"stack", {{"X", value->names}}, {{"Y", {list}}}, {{"axis", 0}}});
      desc.inputs[to.slot] = {list};
    } else {
      desc.inputs[to.slot] = value->names;
    }
  }
  for (size_t i = 0; i < rule.results.size(); ++i) {
    const std::string& slot = rule.results[i];
    const bool given = i < op.results.size() && op.results[i].id != kAbsent;
    if (const size_t equals = slot.find('='); equals != std::string::npos) {
      const Names& names = desc.outputs[slot.substr(0, equals)] =
          desc.Input(slot.substr(equals + 1));
      if (given) Bind(op.results[i].id, {names});
    } else if (slot != "_") {
      desc.outputs[slot] = given || i == 0 ? Declare(op, i).names : Names{Temporary({})};
    } else if (given && IsUsed(op.results[i].id)) {
      untranslated_.insert(Cat(op.name, " whose result ", i, " is used"));
      Declare(op, i);
    }
  }
  return Emit(std::move(desc));
}

void Translator::AddNamed(const Op& op, const std::string& name, VarDesc var) {
  // One parameter may be named by several ops.
  if (!var.persistable || !home_.contains(name) || !Var(name).persistable) {
    const int inner = std::exchange(block_, 0);
    AddVariable(name, std::move(var));
    block_ = inner;
  }
  Bind(op.results[0].id, {{name}});
}

void Translator::AddFetch(const Op& op) {
  const OpDesc desc{op.name, {}, {}, op.attrs};
  const std::string& value = Input(op, 0);
  const std::string name = desc.Attr("name", desc.Attr("output_name", value));
  if (name != value) AddVariable(name, {Var(value).kind, Var(value).type});
  Assign(value, name);
  fetches_.emplace(desc.Attr("col", static_cast<int>(fetches_.size())), name);
  if (!op.results.empty()) Bind(op.results[0].id, {{name}});
}

// Inputs, outputs, parameters and lists, which need no op of ours.
bool Translator::AddBuiltin(const Op& op) {
  const OpDesc desc{op.name, {}, {}, op.attrs};
  const bool is_input = op.name == "data" || op.name == "feed";
  if (is_input || op.name == "builtin.parameter") {
    Require(op.results.size() == 1 && !op.results[0].is_list, "it must give one tensor");
    VarDesc var = op.results[0].types[0];
    const auto name = desc.Attr<std::string>(is_input ? "name" : "parameter_name", "");
    var.persistable = !is_input && desc.Attr("stored", !name.ends_with("__non_persistable"));
    var.is_parameter = var.persistable;
    AddNamed(op, name, var);
    if (is_input) feeds_.push_back(name);
  } else if (op.name == "fetch" || op.name == "builtin.shadow_output") {
    AddFetch(op);
  } else if (op.name == "builtin.combine") {
    Require(op.results.size() == 1, "it must give one list");
    Value list{.constant = Attribute(std::vector<int64_t>())};
    for (size_t i = 0; i < op.operands.size(); ++i) {
      list.names.push_back(Input(op, i));
      const std::optional<Attribute>& item = Operand(op, i).constant;
      if (!item || item->ints.size() != 1) list.constant.reset();
      if (list.constant && item) list.constant->ints.push_back(item->ints[0]);
    }
    if (std::ranges::all_of(op.operands, [&](int64_t id) { return IsSteady(id); })) {
      list.parts = list.names;
    }
    Bind(op.results[0].id, std::move(list));
  } else if (op.name == "builtin.split" || op.name == "builtin.slice") {
    const Names& names = Operand(op, 0).names;
    auto at = desc.Attr<int64_t>("index", 0);
    for (const Result& result : op.results) {
      Require(at >= 0 && at < std::ssize(names), "the list has no item ", at);
      Bind(result.id, {{names[at++]}});
    }
  } else {
    return false;
  }
  return true;
}

void Translator::Add(const Op& op) {
  if (AddBuiltin(op)) return;
  const std::string name = op.name.substr(0, op.name.size() - (op.name.ends_with('_') ? 1 : 0));
  if (const Translation translate = FindComposite(name)) {
    translate(*this, op);
  } else if (Rules().contains(name)) {
    Apply(op, name);
  } else {
    untranslated_.insert(Quoted(op.name));
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (op.results[i].id != kAbsent) Declare(op, i);
    }
  }
}

int Translator::OpenBlock() {
  program_.blocks.emplace_back().parent = block_;
  return block_ = static_cast<int>(program_.blocks.size()) - 1;
}

Names Translator::AddOps(const Block& block) {
  Names yielded;
  for (const Op& op : block.ops) {
    Within(Cat("PIR op ", &op - block.ops.data(), ", ", Quoted(op.name)), [&] {
      if (op.name != "cf.yield") return Add(op);
      for (size_t i = 0; i < op.operands.size(); ++i) yielded.push_back(Input(op, i));
    });
  }
  return yielded;
}

void Translator::Survey(const Block& block) {
  for (const Op& op : block.ops) {
    used_.insert(op.operands.begin(), op.operands.end());
    if (const auto operand = Overwrites(op); operand && *operand < op.operands.size()) {
      overwritten_.insert(op.operands[*operand]);
      if (!op.results.empty()) overwritten_.insert(op.results[0].id);
    }
    if (op.name == "fetch" && op.operands.size() == 1 && op.attrs.contains("name")) {
      fetched_as_.emplace(op.operands[0], op.attrs.at("name").As<std::string>());
    }
    for (const Block& body : op.bodies) Survey(body);
  }
}

// Those that were folded into attributes. Inner blocks and later ops go first, as they are the
// readers.
void Translator::DropUnusedConstants() {
  std::map<std::string, int> uses;
  for (const BlockDesc& block : program_.blocks) {
    for (const OpDesc& op : block.ops) {
      for (const std::string& name : op.AllInputs()) ++uses[name];
      for (const std::string& name : op.AllOutputs()) ++uses[name];
    }
  }
  for (auto block = program_.blocks.rbegin(); block != program_.blocks.rend(); ++block) {
    for (auto op = block->ops.rbegin(); op != block->ops.rend(); ++op) {
      if (op->type != "fill_constant" && op->type != "assign_value" && op->type != "stack")
        continue;
      const Names outputs = op->AllOutputs();
      if (outputs.size() != 1 || uses[outputs[0]] > 1 || Var(outputs[0]).persistable) continue;
      for (const std::string& name : op->AllInputs()) --uses[name];
      block->vars.erase(outputs[0]);
      op->type.clear();
    }
    std::erase_if(block->ops, [](const OpDesc& op) { return op.type.empty(); });
  }
}

Program Translator::Run(const Block& root) {
  Survey(root);
  AddOps(root);
  Require(untranslated_.empty(), "these PIR ops have no translation: ", Join(untranslated_));
  Names fetches;
  for (const auto& [column, name] : fetches_) fetches.push_back(name);
  AddFeedAndFetchOps(program_, feeds_, fetches);
  DropUnusedConstants();
  return std::move(program_);
}

Program Translate(const Block& root) { return Translator().Run(root); }

}  // namespace oarlock::pir
