#include "framework/op/backward.h"

#include <algorithm>
#include <map>
#include <set>

#include "framework/op/block.h"
#include "framework/op/registry.h"

namespace oarlock {
namespace {

using NameSet = std::set<std::string>;

constexpr char kStopHint[] =
    "; mark its output stop_gradient (.detach() in Python) if none is needed";

// Differentiates one block, walking its ops backwards. Each name has a list of partial gradients,
// which are added up when the walk reaches the op that wrote it.
class BlockGradient final : public GradientBuilder {
 public:
  BlockGradient(Program& program, int forward, int target)
      : program_(program), forward_(forward), target_(target) {}

  // `seeds` already have their gradients. Returns those of `sources` that get one.
  Names Run(const Names& sources, const Names& seeds) {
    Scan(sources);
    for (const std::string& name : seeds) partials_[name] = {Declare(GradName(name), name)};
    for (position_ = std::ssize(ops_) - 1; position_ >= 0; --position_) {
      Within(Cat(current().desc.type, " (op ", position_, " of block ", forward_, ')'),
             [&] { Visit(); });
    }
    Names reached;
    for (const std::string& name : sources) {
      if (Settle(name)) reached.push_back(name);
    }
    Store();
    return reached;
  }

  void Append(OpDesc op, int role = kRoleBackward) {
    op.attrs["op_role"] = role;
    op.attrs.erase("op_role_var");
    emitted_.push_back(std::move(op));
  }

  const Program& program() const override { return program_; }
  int block() const override { return forward_; }
  bool Wants(const std::string& input) const override { return current().wanted.contains(input); }
  bool Has(const std::string& output) const override { return arrived_.contains(output); }
  void SetSparse(const std::string& input) override { sparse_.insert(input); }

  void Emit(OpDesc op) override {
    bool useful = false;
    const bool has_block = op.attrs.contains("sub_block");
    for (auto& [slot, names] : op.inputs) {
      for (std::string& name : names) name = has_block ? name : ResolveInput(slot, name);
    }
    for (auto& [slot, names] : op.outputs) {
      for (std::string& name : names) {
        const std::string* input = GradientOf(name, current().inputs);
        if (input != nullptr) name = Wants(*input) ? NewPartial(*input, op) : kEmptyName;
        useful |= name != kEmptyName;
      }
    }
    if (useful) Append(std::move(op));
  }

  void EmitDefault() override {
    const OpDesc& forward = current().desc;
    const OpInfo* info = current().op->info().gradient;
    Require(info != nullptr, "it has no gradient", kStopHint);
    OpDesc op{info->type, {}, {}, forward.attrs};
    for (const SlotSpec& spec : current().op->schema().slots) {
      const Names& names = spec.is_output ? forward.Output(spec.name) : forward.Input(spec.name);
      if (spec.saved && !spec.optional) Require(!names.empty(), "its gradient needs ", spec.name);
      if (names.empty()) continue;
      if (!spec.is_output || spec.saved || spec.saved_shape) op.inputs[spec.name] = names;
      if (!spec.has_grad) continue;
      Names& grads = (spec.is_output ? op.inputs : op.outputs)[GradName(spec.name)];
      std::ranges::transform(names, std::back_inserter(grads), GradName);
    }
    Emit(std::move(op));
  }

  int DifferentiateBlock(int sub_block, const Names& inputs, const Names& outputs) override {
    const int index = static_cast<int>(program_.blocks.size());
    program_.blocks.push_back({.parent = target_, .forward = sub_block});
    BlockGradient(program_, sub_block, index).Run(inputs, outputs);
    return index;
  }

 private:
  struct Forward {
    OpDesc desc;
    std::unique_ptr<OperatorBase> op;
    Names inputs;
    Names outputs;
    NameSet wanted;                             // inputs that depend on a source
    std::map<std::string, std::string> closed;  // the slots of outputs that take no gradient
    std::vector<OpDesc> before, after;          // copies of values that are overwritten later
  };

  const Forward& current() const { return ops_[position_]; }

  const VarDesc& Var(const std::string& name) const {
    const VarDesc* var = program_.FindVar(forward_, name);
    Require(var != nullptr, "variable ", Quoted(name), " is not declared");
    return *var;
  }
  bool IsArray(const std::string& name) const { return Var(name).kind == VarKind::kTensorArray; }

  bool CarriesGradient(const std::string& name) const {
    const VarDesc& var = Var(name);
    const bool numeric =
        var.kind == VarKind::kTensor || var.kind == VarKind::kSelectedRows || IsArray(name);
    return numeric && IsFloat(var.type.dtype) && !var.stop_gradient;
  }

  // Finds which inputs of each op depend on a source.
  void Scan(const Names& sources) {
    NameSet dependent(sources.begin(), sources.end());
    for (const OpDesc& desc : program_.blocks[forward_].ops) {
      Forward& entry = ops_.emplace_back();
      entry.desc = desc;
      if (desc.type == "feed" || desc.type == "fetch") continue;
      entry.op = Within(desc.type, [&] { return CreateOperator(desc, {&program_, forward_}); });
      // An op that marks no slot passes gradients through all of them, or fails if it has none.
      const bool declared = std::ranges::any_of(entry.op->schema().slots, &SlotSpec::has_grad);
      for (const Use& use : entry.op->inputs()) {
        entry.inputs.push_back(use.variable);
        const bool carries =
            declared ? use.spec->has_grad : !use.spec->shape_only && !use.spec->host;
        if (carries && dependent.contains(use.variable)) entry.wanted.insert(use.variable);
      }
      for (const Use& use : entry.op->outputs()) {
        if (use.variable.empty()) continue;
        entry.outputs.push_back(use.variable);
        writes_[use.variable].push_back(std::ssize(ops_) - 1);
        // In a sub-block, every result gets a gradient, whether or not the loss needs it.
        const bool closed = declared && !use.spec->has_grad;
        if (!entry.wanted.empty() && (!closed || forward_ == 0) && CarriesGradient(use.variable)) {
          dependent.insert(use.variable);
          if (closed) entry.closed[use.variable] = use.spec->name;
        } else if (!IsArray(use.variable)) {
          dependent.erase(use.variable);
        }
      }
    }
  }

  void Visit() {
    arrived_.clear();
    sparse_.clear();
    for (const std::string& name : current().outputs) {
      if (Settle(name)) arrived_.insert(name);
      if (!IsArray(name)) partials_.erase(name);
    }
    if (arrived_.empty() || current().wanted.empty()) return;
    for (const auto& [name, slot] : current().closed) {
      Require(!arrived_.contains(name), "no gradient passes through its output ", slot, kStopHint);
    }
    const Schema::GradientMaker& maker = current().op->schema().gradient_maker;
    maker ? maker(current().desc, *this) : EmitDefault();
  }

  static const std::string* GradientOf(const std::string& grad, const Names& names) {
    const auto found = std::ranges::find(names, grad, GradName);
    return found == names.end() ? nullptr : &*found;
  }

  std::string Declare(const std::string& name, const std::string& like, int block = -1) {
    const VarDesc& model = Var(like);
    VarDesc var{.kind = sparse_.contains(like) ? VarKind::kSelectedRows : model.kind,
                .type = model.type};
    if (block < 0) block = target_;
    // The gradient of an array is one variable, which every loop that uses it adds to.
    while (IsArray(like) && block > 0 &&
           !program_.blocks[program_.blocks[block].forward].vars.contains(like)) {
      block = program_.blocks[block].parent;
    }
    program_.blocks[block].vars[name] = var;
    return name;
  }

  std::string NewPartial(const std::string& input, const OpDesc& writer) {
    Names& partials = partials_[input];
    if (!IsArray(input)) {
      return partials.emplace_back(
          Declare(Cat(GradName(input), "@RENAME@block", forward_, '@', count_++), input));
    }
    Require(
        partials.empty() || writer.type == "write_to_array" || writer.attrs.contains("sub_block"),
        "the gradient of array ", Quoted(input), " would overwrite that from a later use");
    partials = {Declare(GradName(input), input)};
    return partials[0];
  }

  // Makes NAME@GRAD hold the whole gradient. False if there is none.
  bool Settle(const std::string& name) {
    const auto found = partials_.find(name);
    if (found == partials_.end() || found->second.empty()) return false;
    const Names partials = std::exchange(found->second, {GradName(name)});
    if (partials == found->second) return true;
    auto& vars = program_.blocks[target_].vars;
    VarDesc total = vars.at(partials[0]);
    for (const std::string& partial : partials) {
      if (vars.at(partial).kind == VarKind::kTensor) total.kind = VarKind::kTensor;
    }
    vars[GradName(name)] = total;
    if (partials.size() > 1) {
      Append({"sum", {{"X", partials}}, {{"Out", {GradName(name)}}}});
      return true;
    }
    vars.erase(partials[0]);
    for (auto op = emitted_.rbegin(); op != emitted_.rend(); ++op) {
      for (auto& [slot, names] : op->outputs) {
        if (const auto at = std::ranges::find(names, partials[0]); at != names.end()) {
          *at = GradName(name);
          return true;
        }
      }
    }
    return true;
  }

  // The name under which a gradient op finds what the forward op saw.
  std::string ResolveInput(const std::string& slot, const std::string& name) {
    if (const std::string* output = GradientOf(name, current().outputs)) {
      if (arrived_.insert(*output).second && !IsArray(*output)) {
        Append({"fill_zeros_like",
                {{"X", {Snapshot(*output, true)}}},
                {{"Out", {Declare(name, *output)}}}});
      }
      return name;
    }
    // An op may overwrite its own input, and then only the slot tells which value is meant.
    if (std::ranges::count(current().desc.Output(slot), name) > 0) return Snapshot(name, true);
    if (std::ranges::count(current().inputs, name) > 0) return Snapshot(name, false);
    return std::ranges::count(current().outputs, name) > 0 ? Snapshot(name, true) : name;
  }

  std::string Snapshot(const std::string& name, bool is_output) {
    const std::vector<int64_t>& writes = writes_[name];
    if (writes.empty() || Var(name).kind != VarKind::kTensor) return name;
    // A gradient block sees a variable of the blocks around it as it was when the turn began.
    const bool outer = !program_.blocks[forward_].vars.contains(name);
    if (!outer && writes.back() < position_ + (is_output ? 1 : 0)) return name;
    std::string copy = Cat(name, "@SAVED@block", forward_, '@', position_, is_output ? "@out" : "");
    if (program_.blocks[forward_].vars.contains(copy)) return copy;
    Forward& entry = ops_[position_];
    (is_output ? entry.after : entry.before)
        .push_back({"assign", {{"X", {name}}}, {{"Out", {copy}}}});
    return Declare(copy, name, forward_);
  }

  void Store() {
    std::vector<OpDesc> ops;
    for (const Forward& entry : ops_) {
      ops.insert(ops.end(), entry.before.begin(), entry.before.end());
      ops.push_back(entry.desc);
      ops.insert(ops.end(), entry.after.begin(), entry.after.end());
    }
    program_.blocks[forward_].ops = std::move(ops);
    std::ranges::move(emitted_, std::back_inserter(program_.blocks[target_].ops));
  }

  Program& program_;
  int forward_;
  int target_;
  std::vector<Forward> ops_;
  std::map<std::string, std::vector<int64_t>> writes_;  // positions, by name
  std::map<std::string, Names> partials_;
  std::vector<OpDesc> emitted_;
  int64_t position_ = 0;
  int count_ = 0;
  NameSet arrived_;
  NameSet sparse_;
};

// A gradient block that outlived its op would be taken for the one that is about to be made.
void ClearUnusedGradientBlocks(Program& program) {
  std::set<int> used;
  for (int index = 0; index < std::ssize(program.blocks); ++index) {
    BlockDesc& block = program.blocks[index];
    if (block.forward >= 0 && !used.contains(index)) block = {.parent = 0};
    for (const OpDesc& op : block.ops) used.insert(op.sub_block());
  }
}

// Floats that are stored, that gradients may reach, and that the forward pass does not write.
Names Parameters(const Program& program) {
  const Names written = AnalyzeBlock(program, 0).writes;
  Names parameters;
  for (const auto& [name, var] : program.StoredVars()) {
    if (IsFloat(var->type.dtype) && !var->stop_gradient && std::ranges::count(written, name) == 0) {
      parameters.push_back(name);
    }
  }
  return parameters;
}

}  // namespace

std::vector<ParamGrad> AppendBackward(Program& program, const std::string& loss, Names wrt) {
  const VarDesc* declared = program.FindVar(0, loss);
  Require(
      declared != nullptr && declared->kind == VarKind::kTensor && IsFloat(declared->type.dtype),
      "the loss ", Quoted(loss), " must be a float tensor of block 0");
  if (wrt.empty()) wrt = Parameters(program);
  Program changed = program;  // an error leaves the program as it was
  ClearUnusedGradientBlocks(changed);
  BlockGradient gradient(changed, 0, 0);
  gradient.Append(
      {"fill_any_like", {{"X", {loss}}}, {{"Out", {GradName(loss)}}}, {{"value", 1.0F}}},
      kRoleBackward | kRoleLoss);
  std::vector<ParamGrad> grads;
  for (const std::string& name : gradient.Run(wrt, {loss})) grads.push_back({name, GradName(name)});
  program = std::move(changed);
  return grads;
}

}  // namespace oarlock
