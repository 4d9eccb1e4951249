#include "executor/runtime/hashed_tables.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "executor/runtime/hashed_program.h"
#include "executor/runtime/server_tables.h"
#include "framework/base/communicator.h"
#include "framework/program/model_files.h"
#include "operators/sparse/table_file.h"

namespace oarlock {
namespace {

constexpr int64_t kMostSightings = 1000000;
// For weights that the startup program leaves to a parameter server.
constexpr FirstValues kServerValues{FirstValues::kUniform, -0.01F, 0.01F};

std::optional<FirstValues> FirstValuesOf(const OpDesc& op) {
  if (op.type == "fill_constant") {
    const auto text = op.Attr<std::string>("str_value", "");
    return FirstValues{FirstValues::kConstant,
                       text.empty() ? op.Attr("value", 0.0F) : std::strtof(text.c_str(), nullptr)};
  }
  const auto seed = static_cast<uint64_t>(op.Attr<int64_t>("seed", 0));
  if (op.type == "uniform_random")
    return FirstValues{FirstValues::kUniform, op.Attr("min", -1.0F), op.Attr("max", 1.0F), seed};
  if (op.type == "gaussian_random" || op.type == "truncated_gaussian_random") {
    return FirstValues{
        op.type == "gaussian_random" ? FirstValues::kNormal : FirstValues::kTruncatedNormal,
        op.Attr("mean", 0.0F), op.Attr("std", 1.0F), seed};
  }
  Require(op.type == "fake_init" || op.type.starts_with("c_"), "the startup program sets it with ",
          op.type, ", but a row's first values can only be constant, uniform or normal");
  return std::nullopt;
}

// Takes a variable and the ops that set it out of the startup program.
FirstValues TakeInitializer(Program& startup, const std::string& name, FirstValues first) {
  BlockDesc& block = startup.blocks[0];
  std::erase_if(block.ops, [&](const OpDesc& op) {
    if (std::ranges::count(op.AllOutputs(), name) == 0) return false;
    first = Within(Cat("hashed table ", Quoted(name)), [&] {
              return FirstValuesOf(op);
            }).value_or(first);
    return true;
  });
  block.vars.erase(name);
  return first;
}

// If the scope holds the table as a plain one, moves its rows and their state into `table`.
bool TakePlainRows(HashedTable& table, Scope& scope) {
  std::map<std::string, Tensor> columns;
  for (const TableColumn& column : table.columns()) {
    Variable* value = scope.Find(column.name);
    if (value != nullptr && value->has_value())
      columns[column.name] = std::exchange(*value, {}).tensor().OnHost();
  }
  if (!columns.contains(table.name())) return false;
  FillFromPlain(table, columns);
  return true;
}

}  // namespace

HashedTables::HashedTables(Scope& scope, TableOptions options, uint64_t seed)
    : scope_(scope), options_(std::move(options)), seed_(seed) {
  Require(options_.admit_after >= 1 && options_.admit_after <= kMostSightings,
          "admit_after must be from 1 to ", kMostSightings);
  Require(options_.max_bytes >= 0, "a table's memory limit cannot be negative");
  Require(options_.half_life >= 1, "a table's half-life must be at least one step");
  Require(std::isfinite(options_.learning_rate) && options_.learning_rate >= 0,
          "a table's learning rate must be finite and not negative");
}

// A scope that has been trained on keeps its table.
HashedTable& HashedTables::TableNamed(const std::string& name) {
  auto& handle = scope_.Local(TableVariable(name)).Become<ResourceHandle>();
  if (!handle) handle = std::make_shared<HashedTable>(name);
  tables_[name] = std::static_pointer_cast<HashedTable>(handle);
  tables_[name]->set_limits({options_.admit_after, options_.max_bytes, options_.half_life});
  return *tables_[name];
}

void HashedTables::Adopt(Program& main, Program& startup, Program* test) {
  std::map<std::string, int64_t> counts = ReplaceServerOps(main, &startup, options_);
  const Names embeddings = Embeddings(main);
  const bool first_job = !std::exchange(has_job_, true);
  for (const std::string& name : options_.hashed) {
    if (std::ranges::count(embeddings, name) > 0) {
      counts.try_emplace(name, 0);
    } else {
      Require(!first_job, "the hashed table ", Quoted(name),
              " is not an embedding of the program, whose embeddings are ", Attribute(embeddings));
    }
  }
  Require(!first_job || !counts.empty() || (options_.admit_after == 1 && options_.max_bytes == 0),
          "admission and a memory limit apply only to hashed tables, and the job has none");
  const bool sharded = RankCount() > 1;
  for (const auto& [name, count] : counts) {
    const auto columns = HashTable(main, name, {true, sharded, count});
    HashedTable& table = TableNamed(name);
    for (const auto& [column, declared] : columns) {
      const bool weights = column == name;
      FirstValues first = TakeInitializer(startup, column, weights ? kServerValues : FirstValues());
      first.seed = XXH64(column.data(), column.size(), first.seed != 0 ? first.seed : seed_);
      first.zeros = weights ? count : 0;
      if (plain_.emplace(column, declared).second)
        table.AddColumn({column, declared.type.dims[1], first});
    }
    TakePlainRows(table, scope_);
  }
  if (test == nullptr) return;
  ReplaceServerOps(*test, nullptr, options_);
  for (const std::string& name : Embeddings(*test)) {
    if (tables_.contains(name)) HashTable(*test, name, {.sharded = sharded});
  }
}

Names HashedTables::LoadParameters(const Program& program, const Path& params) {
  for (const std::string& name : Embeddings(program)) {
    Require(tables_.contains(name) || !HoldsTable(params, name), params.string(), " holds ",
            Quoted(name), " as a hashed table; name it with --hashed_table");
  }
  if (empty()) return oarlock::LoadParameters(program, params, scope_);
  Program with_plain = program;
  for (const auto& [name, declared] : plain_) with_plain.blocks[0].vars[name] = declared;
  Scope loaded;
  Names absent = oarlock::LoadParameters(with_plain, params, loaded);
  std::erase_if(absent, [&](const std::string& name) { return plain_.contains(name); });
  for (const auto& [name, table] : tables_) {
    if (HoldsTable(params, name)) {
      const TableFile file(TableFileIn(params, name));
      file.RequireFits(*table, false);
      file.Fill(*table);
    } else if (!TakePlainRows(*table, loaded)) {
      absent.push_back(name);
    }
  }
  for (const auto& [name, value] : loaded.variables()) {
    if (!plain_.contains(name)) scope_.Local(name) = value;
  }
  return absent;
}

std::set<std::string> HashedTables::FileNames() const {
  std::set<std::string> names;
  for (const auto& [name, table] : tables_) names.insert(name + kTableExtension);
  return names;
}

void HashedTables::RequireSaveFolder(const Program& program, const Path& folder) const {
  if (ThisRank() == 0) oarlock::RequireSaveFolder(program, folder, FileNames());
}

void HashedTables::SaveParameters(const Program& program, const Path& folder) const {
  if (ThisRank() != 0) return WriteState(folder);
  oarlock::SaveParameters(program, scope_, folder,
                          {FileNames(), [&](const Path& draft) { WriteState(draft); }});
}

void HashedTables::WriteState(const Path& folder) const {
  for (const auto& [name, table] : tables_)
    WriteTable(*table, TableParts::kWhole, TableFileIn(folder, name));
}

void HashedTables::ReadState(const Path& folder) {
  std::map<std::string, TableFile> files;
  for (const auto& [name, table] : tables_)
    files.emplace(name, TableFileIn(folder, name)).first->second.RequireFits(*table, true);
  for (const auto& [name, file] : files) file.Fill(*tables_[name]);
}

std::map<std::string, TableSize> HashedTables::Sizes() const {
  std::map<std::string, TableSize> sizes;
  for (const auto& [name, table] : tables_) {
    sizes[name] = {table->rows().rows(), table->candidates().rows(),
                   table->rows().bytes() + table->candidates().bytes()};
  }
  return sizes;
}

}  // namespace oarlock
