#include "executor/runtime/model.h"

#include <algorithm>

#include "executor/runtime/data_pass.h"
#include "framework/program/model_files.h"

namespace oarlock {

Model Model::Load(const Path& path, const Path& params) {
  const ModelFiles files = FindModel(path);
  Require(params.empty() || std::filesystem::exists(params), params.string(),
          ": no such file or folder");
  Model model{LoadProgram(files.program), params.empty() ? files.params : params};
  DropPaddleReaders(model.program);
  return model;
}

void Model::LoadInto(Scope& scope, const Names& needed) const {
  if (needed.empty()) return;
  Names absent = LoadParameters(program, params, scope);
  std::erase_if(absent,
                [&](const std::string& name) { return std::ranges::count(needed, name) == 0; });
  std::ranges::transform(absent, absent.begin(), Quoted);
  Require(absent.empty(), params.string(), " has no file for the parameters ", Join(absent),
          "; --params names another place");
}

}  // namespace oarlock
