#pragma once

#include "framework/base/files.h"

namespace oarlock {

// Loads a shared library of ops, kernels or fusions. One that registers nothing, clashes with what
// is there, or was built for another version is refused, and changes nothing. Call it before other
// threads use Oarlock.
void LoadOpLibrary(const Path& path);

}  // namespace oarlock
