#pragma once

#include "framework/program/program.h"
#include "framework/tensor/scope.h"

namespace oarlock {

// A saved program, and where its parameters are.
struct Model {
  // `path` is a program file, a prefix or a folder. `params`, if given, is a combined file or a
  // folder. An embedding that the folder holds as a hashed table is rewritten to read it.
  static Model Load(const Path& path, const Path& params = {});

  // Loads the parameters, unless `needed` is empty. Fails with all of those that have no file.
  void LoadInto(Scope& scope, const Names& needed) const;

  // All that `params` has a value for, and the hashed tables, as LoadInto names them.
  Names Parameters() const;

  Program program;
  Path params;
};

}  // namespace oarlock
