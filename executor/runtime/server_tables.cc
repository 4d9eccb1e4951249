#include "executor/runtime/server_tables.h"

#include <algorithm>
#include <set>

#include "framework/op/backward.h"

namespace oarlock {
namespace {

bool IsPull(const OpDesc& op) {
  return op.type == "pull_sparse" || op.type == "pull_sparse_v2" || op.type == "pull_box_sparse" ||
         op.type == "distributed_lookup_table";
}

bool IsPush(const OpDesc& op) {
  return op.type == "push_sparse" || op.type == "push_sparse_v2" || op.type == "push_box_sparse" ||
         op.type == "distributed_push_sparse";
}

// What a pull op, or its push op, says of its table.
struct ServerTable {
  std::string name;
  int64_t width = 0;
  int64_t padding = -1;
  std::string lookup = "lookup_table";
};

ServerTable TableOf(const Program& program, const OpDesc& op) {
  if (op.type.ends_with("_box_sparse")) return {"box_table", op.Attr<int64_t>("size", 0)};
  if (!op.type.starts_with("distributed_")) {
    return {Cat("sparse_table_", op.Attr("TableId", 0)), op.Attr<int64_t>("EmbeddingDim", 0),
            op.Attr<int64_t>("PaddingId", 0),
            op.type.ends_with("_v2") ? "lookup_table_v2" : "lookup_table"};
  }
  std::string name = op.OnlyInput("W");
  if (name.ends_with(kGradSuffix)) name.resize(name.rfind(kGradSuffix));
  const VarDesc* var = program.FindVar(0, name);
  Require(var != nullptr && var->type.dims.rank() == 2, "its table ", Quoted(name),
          " is not declared as a matrix");
  return {name, var->type.dims[1], op.Attr<int64_t>("padding_idx", -1),
          op.Attr<std::string>("lookup_table_version", "lookup_table")};
}

class Replacer {
 public:
  Replacer(Program& program, Program* startup) : program_(program), startup_(startup) {}

  std::map<std::string, int64_t> Run(const TableOptions& options) {
    for (const OpDesc& op : program_.blocks[0].ops) {
      if (IsPull(op) || IsPush(op)) {
        Within(op.type, [&] { IsPull(op) ? AddLookups(op) : AddGradients(op); });
      } else {
        Follow(op);
        ops_.push_back(op);
      }
    }
    program_.blocks[0].ops = std::move(ops_);
    if (!partials_.empty()) AddOptimizers(options);
    return counts_;
  }

 private:
  void AddLookups(const OpDesc& op) {
    const ServerTable table = TableOf(program_, op);
    const Names& ids = op.Input("Ids");
    const Names& outs = op.Output(op.type.starts_with("distributed_") ? "Outputs" : "Out");
    Require(ids.size() == outs.size(), "it needs an output for each of Ids");
    VarDesc& var = program_.blocks[0].vars[table.name];
    if (var.type.dims.empty()) var.type.dims = {kUnknown, table.width};
    Require(var.type.dims.back() == table.width, "it takes rows of ", table.width, " values from ",
            Quoted(table.name), ", but that has dims ", var.type.dims);
    var.kind = VarKind::kTensor;
    var.persistable = true;
    counts_.try_emplace(table.name, 0);
    for (size_t i = 0; i < ids.size(); ++i) {
      sources_[outs[i]] = table.name;
      lookups_[{table.name, ids[i]}] =
          ops_.emplace_back(OpDesc{table.lookup,
                                   {{"W", {table.name}}, {"Ids", {ids[i]}}},
                                   {{"Out", {outs[i]}}},
                                   {{"padding_idx", table.padding}, {"is_sparse", true}}});
    }
  }

  // A table counts shows and clicks if its rows reach an op that takes them so.
  void Follow(const OpDesc& op) {
    for (const std::string& input : op.Input("X")) {
      const auto source = sources_.find(input);
      if (source == sources_.end()) continue;
      if (!op.Input("CVM").empty()) counts_[source->second] = op.Attr<int64_t>("cvm_offset", 2);
      if (op.type == "sequence_pool") sources_[op.OnlyOutput("Out")] = source->second;
    }
  }

  void AddGradients(const OpDesc& op) {
    if (startup_ == nullptr) return;
    const std::string table = TableOf(program_, op).name;
    const Names& ids = op.Input("Ids");
    const Names& grads = op.Input(op.type.starts_with("distributed_") ? "Outputs" : "Out@GRAD");
    Require(ids.size() == grads.size(), "it needs a gradient for each of Ids");
    for (size_t i = 0; i < ids.size(); ++i) {
      const auto lookup = lookups_.find({table, ids[i]});
      Require(lookup != lookups_.end(), "no op before it pulls the ids ", Quoted(ids[i]));
      if (grads[i] == kEmptyName) continue;
      OpDesc& grad = ops_.emplace_back(lookup->second);
      grad.type += "_grad";
      grad.inputs["Out@GRAD"] = {grads[i]};
      partials_[table].push_back(Cat(GradName(table), "@RENAME@", partials_[table].size()));
      grad.outputs = {{"W@GRAD", {partials_[table].back()}}};
      grad.attrs["op_role"] = static_cast<int>(kRoleBackward);
    }
  }

  void AddOptimizers(const TableOptions& options) {
    const std::string& rule = options.optimizer;
    Require(rule == "adagrad" || rule == "adam" || rule == "sgd",
            "the optimizer of Paddle's push ops must be adagrad, adam or sgd, not ", Quoted(rule));
    BlockDesc& block = program_.blocks[0];
    std::vector<ParamGrad> grads;
    for (const auto& [table, partials] : partials_) {
      const VarDesc sparse{VarKind::kSelectedRows, block.vars[table].type};
      for (const std::string& name : partials) block.vars[name] = sparse;
      block.vars[GradName(table)] = sparse;
      block.ops.push_back({"sum",
                           {{"X", partials}},
                           {{"Out", {GradName(table)}}},
                           {{"op_role", static_cast<int>(kRoleBackward)}}});
      grads.push_back({table, GradName(table)});
    }
    OptimizerOptions optimizer{rule, options.learning_rate};
    if (rule == "adam") optimizer.attrs["lazy_mode"] = true;
    AppendOptimizer(program_, *startup_, grads, optimizer);
  }

  Program& program_;
  Program* startup_;
  std::vector<OpDesc> ops_;
  std::map<std::string, int64_t> counts_;
  std::map<std::string, std::string> sources_;  // the table whose rows a variable holds
  std::map<std::pair<std::string, std::string>, OpDesc> lookups_;  // by table and ids
  std::map<std::string, Names> partials_;
};

}  // namespace

std::map<std::string, int64_t> ReplaceServerOps(Program& program, Program* startup,
                                                const TableOptions& options) {
  if (std::ranges::none_of(program.blocks[0].ops, IsPull)) return {};
  return Replacer(program, startup).Run(options);
}

}  // namespace oarlock
