#include "executor/runtime/hashed_program.h"

#include <algorithm>
#include <set>

#include "framework/op/registry.h"
#include "operators/sparse/hashed_table.h"

namespace oarlock {
namespace {

using NameSet = std::set<std::string>;

bool IsLookup(std::string_view type) {
  return type == "lookup_table" || type == "lookup_table_v2" || type == "fused_embedding_seq_pool";
}

bool IsLookupGradient(std::string_view type) {
  return type.ends_with("_grad") && IsLookup(type.substr(0, type.rfind('_')));
}

bool IsOptimizer(const OpDesc& op) {
  const OpInfo* info = Registry::Get().Find(op.type);
  return info != nullptr && info->schema().optimizer;
}

bool AnyIn(const Names& names, const NameSet& set) {
  return std::ranges::any_of(names, [&](const std::string& name) { return set.contains(name); });
}

class TableHasher {
 public:
  TableHasher(Program& program, const std::string& table, const Hashing& how)
      : program_(program), block_(program.blocks[0]), table_(table), how_(how) {}

  std::vector<std::pair<std::string, VarDesc>> Run() {
    const auto declared = block_.vars.find(table_);
    Require(declared != block_.vars.end() && declared->second.stored(), "it is not a parameter");
    const TensorType type = declared->second.type;
    Require(type.dtype == DataType::kFloat32 && type.dims.rank() == 2 && type.dims[1] > 0,
            "it must be a float32 matrix, but is ", type.dtype, type.dims);
    FindState(type.dims);
    RefuseOtherUses();
    std::vector<std::pair<std::string, VarDesc>> before;
    for (const std::string& column : columns_) before.emplace_back(column, block_.vars.at(column));
    for (auto& [name, var] : block_.vars) {
      if (std::ranges::count(columns_, name) == 0 && !name.starts_with(GradName(table_))) continue;
      var.persistable = var.is_parameter = false;
      var.type = {type.dtype, {kUnknown, type.dims[1]}};
    }
    block_.vars[TableVariable(table_)] = {.kind = VarKind::kReader, .persistable = true};
    block_.vars[step_] = {.kind = VarKind::kRaw};
    if (!how_.trains) std::erase_if(block_.ops, [&](const OpDesc& op) { return Updates(op); });
    const bool updated = std::ranges::any_of(block_.ops, [&](auto& op) { return Updates(op); });
    AddPull(type.dims[1], updated);
    if (updated) AddPush();
    return before;
  }

 private:
  bool LooksUp(const OpDesc& op) const {
    return IsLookup(op.type) && op.Input("W") == Names{table_} &&
           (op.role() & (kRoleBackward | kRoleOptimize)) == 0;
  }
  bool UsesIds(const OpDesc& op) const {
    return LooksUp(op) || (IsLookupGradient(op.type) && op.Input("W") == Names{table_});
  }
  bool Updates(const OpDesc& op) const {
    return op.Input("Param") == Names{table_} && IsOptimizer(op);
  }

  void FindState(const Dims& dims) {
    int optimizers = 0;
    for (const OpDesc& op : block_.ops) {
      if (!Updates(op)) continue;
      Require(++optimizers == 1, "several optimizers update it");
      const bool is_adam = op.type == "adam" || op.type == "adamw";
      const bool lazy = op.type == "sgd" || op.type == "adagrad" || op.type == "ftrl" ||
                        (is_adam && op.Attr("lazy_mode", false));
      Require(lazy || !how_.trains, "its optimizer, ", op.type, is_adam ? " without lazy_mode" : "",
              ", moves every row in every step; use sgd, adagrad, ftrl, or adam with lazy_mode");
      for (const std::string& name : op.AllInputs()) {
        const VarDesc* var = program_.FindVar(0, name);
        if (name != table_ && var != nullptr && var->stored() && var->type.dims == dims)
          columns_.push_back(name);
      }
    }
  }

  void RefuseOtherUses() const {
    const NameSet columns(columns_.begin(), columns_.end());
    for (const BlockDesc& block : program_.blocks) {
      const bool nested = &block != &block_;
      for (const OpDesc& op : block.ops) {
        if (!AnyIn(op.AllInputs(), columns) && !AnyIn(op.AllOutputs(), columns)) continue;
        Require(!nested && op.sub_block() < 0,
                "it is used inside a loop or a branch; look its ids up before that");
        const bool pruned = !how_.trains && (op.role() & (kRoleBackward | kRoleOptimize)) != 0;
        Require(UsesIds(op) || Updates(op) || pruned, "the op ", op.type,
                " needs every row of it; only look-ups and an optimizer may use it, so give it no "
                "regularizer and no tied weights");
      }
    }
  }

  // The variable that takes the place of an op's ids.
  std::string RowsFor(const OpDesc& op) const {
    const int64_t padding = op.Attr<int64_t>("padding_idx", -1);
    return Cat(op.OnlyInput("Ids"), "@ROW@", table_, padding < 0 ? "" : Cat('@', padding));
  }

  // One pull serves all look-ups, so the ops between them that need none of them move before it.
  // Returns where it goes.
  int64_t HoistIds() {
    std::vector<OpDesc>& ops = block_.ops;
    const auto looks_up = [&](const OpDesc& op) { return LooksUp(op); };
    const auto first = std::ranges::find_if(ops, looks_up);
    Require(first != ops.end(), "no lookup_table op reads it");
    const auto last = std::find_if(ops.rbegin(), ops.rend(), looks_up).base();
    std::vector<OpDesc> early;
    std::vector<OpDesc> late;
    NameSet read;
    NameSet written;
    for (OpDesc& op : std::span(first, last)) {
      const Names inputs = op.AllInputs();
      const Names outputs = op.AllOutputs();
      Require(!LooksUp(op) || !AnyIn(inputs, written), "the ids ", Attribute(op.Input("Ids")),
              " are computed after another look-up in the same table, and cannot move before it");
      const bool waits =
          LooksUp(op) || AnyIn(inputs, written) || AnyIn(outputs, written) || AnyIn(outputs, read);
      if (waits) {
        read.insert(inputs.begin(), inputs.end());
        written.insert(outputs.begin(), outputs.end());
      }
      (waits ? late : early).push_back(std::move(op));
    }
    const auto place = std::ranges::move(early, first).out;
    std::ranges::move(late, place);
    return place - ops.begin();
  }

  void AddPull(int64_t width, bool updated) {
    const int64_t place = HoistIds();
    const Names columns = updated ? columns_ : Names{table_};
    OpDesc pull{"hashed_pull",
                {{"Table", {TableVariable(table_)}}},
                {{"Weights", {table_}},
                 {"State", {columns.begin() + 1, columns.end()}},
                 {"Step", {step_}}}};
    std::vector<int64_t> paddings;
    NameSet made;
    for (OpDesc& op : block_.ops) {
      if (!UsesIds(op)) continue;
      const std::string rows = RowsFor(op);
      const int64_t padding = op.Attr<int64_t>("padding_idx", -1);
      if (made.insert(rows).second) {
        const VarDesc* ids = program_.FindVar(0, op.OnlyInput("Ids"));
        Require(LooksUp(op) && ids != nullptr, "the ids ", Quoted(op.OnlyInput("Ids")), " of a ",
                op.type, " op are not declared, or no look-up takes them");
        block_.vars[rows].type = {DataType::kInt64, ids->type.dims, ids->type.lod_levels};
        pull.inputs["Ids"].push_back(op.OnlyInput("Ids"));
        pull.outputs["Rows"].push_back(rows);
        paddings.push_back(padding);
      }
      op.inputs["Ids"] = {rows};
      if (padding >= 0) op.attrs["padding_idx"] = int64_t{0};
    }
    if (updated && how_.sharded) {
      pull.outputs["Owned"] = {owned_};
      block_.vars[owned_] = block_.vars.at(table_);
    }
    pull.attrs = {{"columns", columns},
                  {"width", width},
                  {"padding_idx", paddings},
                  {"is_test", !updated},
                  {"sharded", how_.sharded}};
    block_.ops.insert(block_.ops.begin() + place, std::move(pull));
  }

  // A rank's gradient is only a part, and its rows have numbers of their own.
  void RefuseGradientReaders(const OpDesc& optimizer) const {
    for (const OpDesc& op : block_.ops) {
      Require(&op == &optimizer || std::ranges::count(op.AllInputs(), GradName(table_)) == 0,
              "the op ", op.type, " reads its gradient, which is spread over the ranks; leave the ",
              "table out of gradient clipping and of collective ops");
    }
  }

  void AddPush() {
    auto at = std::ranges::find_if(block_.ops, [&](const OpDesc& op) { return Updates(op); });
    const Attribute role = static_cast<int>(kRoleOptimize);
    Names values = columns_;
    if (how_.sharded) {
      RefuseGradientReaders(*at);
      values[0] = owned_;
      at->inputs["Param"] = at->outputs["ParamOut"] = {owned_};
    }
    if (how_.sharded || how_.counts > 0) {
      const std::string grad = table_ + "@COLLECTED";
      block_.vars[grad] = block_.vars.at(table_);
      OpDesc collect{"hashed_collect",
                     {{"Step", {step_}}, {"Grad", at->Input("Grad")}, {"Param", {values[0]}}},
                     {{"GradOut", {grad}}},
                     {{"counts", how_.counts}, {"op_role", role}}};
      if (how_.counts > 0) collect.outputs["ParamOut"] = {values[0]};
      at->inputs["Grad"] = {grad};
      at = block_.ops.insert(at, std::move(collect)) + 1;
    }
    block_.ops.insert(at + 1, {"hashed_push",
                               {{"Step", {step_}}, {"X", values}},
                               {},
                               {{"columns", columns_}, {"op_role", role}}});
  }

  Program& program_;
  BlockDesc& block_;
  std::string table_;
  Hashing how_;
  Names columns_{table_};
  std::string step_ = table_ + "@STEP";
  std::string owned_ = table_ + "@OWNED";
};

}  // namespace

std::string TableVariable(const std::string& table) { return table + "@TABLE"; }

const HashedTable* FindTable(Scope& scope, const std::string& table) {
  const Variable* found = scope.Find(TableVariable(table));
  return found != nullptr ? dynamic_cast<HashedTable*>(found->Get<ResourceHandle>().get())
                          : nullptr;
}

Names Embeddings(const Program& program) {
  NameSet names;
  for (const BlockDesc& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      if (IsLookup(op.type)) names.insert(op.Input("W").begin(), op.Input("W").end());
    }
  }
  return {names.begin(), names.end()};
}

Names PulledTables(const Program& program) {
  Names names;
  for (const OpDesc& op : program.blocks[0].ops) {
    if (op.type == "hashed_pull") names.push_back(op.OnlyOutput("Weights"));
  }
  return names;
}

std::vector<std::pair<std::string, VarDesc>> HashTable(Program& program, const std::string& table,
                                                       const Hashing& how) {
  return Within(Cat("hashed table ", Quoted(table)),
                [&] { return TableHasher(program, table, how).Run(); });
}

void UnhashTables(Program& program) {
  BlockDesc& block = program.blocks[0];
  std::map<std::string, std::pair<std::string, int64_t>> ids_of;
  for (OpDesc& op : block.ops) {
    if (op.type == "hashed_pull") {
      const auto paddings = op.Attr<std::vector<int64_t>>("padding_idx", {});
      for (size_t i = 0; i < paddings.size(); ++i)
        ids_of[op.Output("Rows").at(i)] = {op.Input("Ids").at(i), paddings[i]};
      VarDesc& table = block.vars[op.OnlyOutput("Weights")];
      table.persistable = table.is_parameter = true;
      block.vars.erase(op.OnlyInput("Table"));
    } else if (IsLookup(op.type) && ids_of.contains(op.OnlyInput("Ids"))) {
      const auto& [ids, padding] = ids_of[op.OnlyInput("Ids")];
      op.attrs["padding_idx"] = padding;
      op.inputs["Ids"] = {ids};
    }
  }
  std::erase_if(block.ops, [](const OpDesc& op) { return op.type.starts_with("hashed_"); });
}

}  // namespace oarlock
