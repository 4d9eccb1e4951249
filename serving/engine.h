// What liboarlock_c, which needs only the C library, takes from the engine that it loads.
#pragma once

#include <cstdio>

#include "serving/oarlock_c.h"

namespace oarlock {

struct Engine {
  decltype(&oarlock_open) open;
  decltype(&oarlock_close) close;
  decltype(&oarlock_score) score;
  decltype(&oarlock_predict) predict;
  decltype(&oarlock_release) release;
};

inline void PutError(const char* message, char* error, size_t error_size) {
  if (error != nullptr) static_cast<void>(std::snprintf(error, error_size, "%s", message));
}

}  // namespace oarlock
