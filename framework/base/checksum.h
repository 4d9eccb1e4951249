#pragma once

#include <cstdint>

#include "framework/base/files.h"

namespace oarlock {

// The XXH3 of all its bytes.
uint64_t ChecksumOfFile(const Path& path);

}  // namespace oarlock
