// Finding a model's files as any Paddle version lays them out, and reading and writing parameters.
#pragma once

#include <optional>

#include "framework/base/files.h"
#include "framework/program/program.h"
#include "framework/tensor/scope.h"

namespace oarlock {

struct ModelFiles {
  Path program;
  Path params;  // a combined file, or a folder with a file for each variable
};

// `model` is a program file, a prefix or a folder.
ModelFiles FindModel(const Path& model);

// Loads the program's stored variables into `scope`, checking each against its declaration. A
// combined file must hold them all. Returns the names that a folder has no file for.
Names LoadParameters(const Program& program, const Path& params, Scope& scope);

// Fails if `folder` cannot be written, or holds anything that saving would not write.
void RequireSaveFolder(const Program& program, const Path& folder);

// Writes a file for each stored variable that holds a value. The folder appears whole or not at
// all.
void SaveParameters(const Program& program, Scope& scope, const Path& folder);

}  // namespace oarlock
