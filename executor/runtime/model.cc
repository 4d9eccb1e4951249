#include "executor/runtime/model.h"

#include <algorithm>

#include "executor/runtime/data_pass.h"
#include "executor/runtime/export.h"
#include "executor/runtime/hashed_program.h"
#include "executor/runtime/server_tables.h"
#include "framework/program/model_files.h"
#include "operators/sparse/table_file.h"

namespace oarlock {

Model Model::Load(const Path& path, const Path& params) {
  const ModelFiles files = FindModel(path);
  Require(params.empty() || std::filesystem::exists(params), params.string(),
          ": no such file or folder");
  if (files.program.filename() == "__model__") VerifyExport(files.program.parent_path());
  Model model{LoadProgram(files.program), params.empty() ? files.params : params};
  DropPaddleReaders(model.program);
  const auto from_servers = ReplaceServerOps(model.program, nullptr, {});
  for (const std::string& name : Embeddings(model.program)) {
    if (from_servers.contains(name) || HoldsTable(model.params, name))
      HashTable(model.program, name, {});
  }
  return model;
}

void Model::LoadInto(Scope& scope, const Names& needed) const {
  if (needed.empty()) return;
  Names absent = LoadParameters(program, params, scope, /*maps=*/IsExport(params));
  const std::set<std::string> wanted(needed.begin(), needed.end());
  std::erase_if(absent, [&](const std::string& name) { return !wanted.contains(name); });
  for (const std::string& name : PulledTables(program)) {
    if (!wanted.contains(TableVariable(name))) continue;
    if (HoldsTable(params, name)) {
      scope.Local(TableVariable(name)).Become<ResourceHandle>() =
          TableFile(TableFileIn(params, name)).Mapped(name);
    } else {
      absent.push_back(name + kTableExtension);
    }
  }
  std::ranges::transform(absent, absent.begin(), Quoted);
  Require(absent.empty(), params.string(), " has no file for the parameters ", Join(absent),
          "; --params names another place");
}

Names Model::Parameters() const {
  Names names;
  for (const auto& [name, var] : program.StoredVars()) {
    if (!std::filesystem::is_directory(params) || std::filesystem::exists(FileInside(params, name)))
      names.push_back(name);
  }
  for (const std::string& name : PulledTables(program)) names.push_back(TableVariable(name));
  return names;
}

}  // namespace oarlock
