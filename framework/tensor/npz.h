// Variables in NumPy's .npz. Key NAME holds the values; NAME.lod0, NAME.lod1, ... hold int64
// offsets, coarsest first; a SelectedRows has NAME.rows and NAME.height.
#pragma once

#include <map>
#include <string>

#include "framework/base/files.h"
#include "framework/tensor/variable.h"

namespace oarlock {

using NamedVariables = std::map<std::string, Variable>;

// Stored or compressed, in either byte order, in C or Fortran order. uint16 reads as bfloat16, as
// in Paddle, and uint64 as the same bits in int64.
NamedVariables ReadNpz(const Path& path);

// Atomic.
void WriteNpz(const Path& path, const NamedVariables& variables, Sync sync = Sync::kYes);

}  // namespace oarlock
