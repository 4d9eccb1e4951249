// Portable bodies are compiled for the oldest processors. Those that bodies.cc lists are also
// compiled for each Highway target, where the compiler finds wider vectors and more instructions.
#pragma once

#include "framework/device/context.h"

namespace oarlock {

// As Context::ForEach.
template <class Body>
void ForEachOnLanes(Context& context, int64_t count, const Body& body, int64_t cost = 1);

}  // namespace oarlock
