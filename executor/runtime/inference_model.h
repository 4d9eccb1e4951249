// Cuts a training program down to what computes some variables from some others.
#pragma once

#include "framework/program/program.h"

namespace oarlock {

// The forward ops that `fetches` need, in test mode and with feed and fetch ops, and only the
// variables and blocks that those use. With no `feeds`, the inputs are whatever data they need.
Program PruneForInference(const Program& program, const Names& feeds, const Names& fetches);

}  // namespace oarlock
