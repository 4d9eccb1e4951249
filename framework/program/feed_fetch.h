#pragma once

#include "framework/program/program.h"

namespace oarlock {

// Marks the inputs and outputs of a program that has no feed or fetch ops, as Paddle's savers do.
void AddFeedAndFetchOps(Program& program, const Names& feeds, const Names& fetches);

}  // namespace oarlock
