// Finding a model's files as any Paddle version lays them out, and reading and writing parameters.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "framework/base/files.h"
#include "framework/program/program.h"
#include "framework/tensor/scope.h"

namespace oarlock {

struct ModelFiles {
  Path program;
  Path params;  // a combined file, or a folder with a file for each variable
};

// A variable's name may hold slashes, but one that leads out of the folder is refused.
Path FileInside(const Path& folder, const std::string& name);

// `model` is a program file, a prefix or a folder.
ModelFiles FindModel(const Path& model);

// Loads the program's stored variables into `scope`, checking each against its declaration. A
// combined file must hold them all. Returns the names that a folder has no file for. `maps` is as
// for StreamReader.
Names LoadParameters(const Program& program, const Path& params, Scope& scope, bool maps = false);

// Files to save beside the variables.
struct MoreFiles {
  std::set<std::string> names;
  std::function<void(const Path& folder)> write;
};

// Fails if `folder` cannot be written, or holds anything that saving would not write.
void RequireSaveFolder(const Program& program, const Path& folder,
                       const std::set<std::string>& more = {});

// Writes a file for each stored variable that holds a value. The folder appears whole or not at
// all.
void SaveParameters(const Program& program, Scope& scope, const Path& folder,
                    const MoreFiles& more = {}, bool aligned = false);

}  // namespace oarlock
