// Writes a program and its parameters as a folder that Paddle loads too.
#pragma once

#include "framework/program/program.h"
#include "framework/tensor/scope.h"

namespace oarlock {

enum class ModelLayout : uint8_t {
  kCombined,  // model.pdmodel and model.pdiparams
  kSeparate,  // __model__, and a file for each variable
};

// Every stored variable must have a value in `scope`. The folder appears whole or not at all, and
// one that holds anything else is refused.
void SaveModel(const Program& program, Scope& scope, const Path& folder, ModelLayout layout);

}  // namespace oarlock
