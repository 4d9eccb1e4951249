// Runs two branches of a plan on two threads. A recurrent layer over one sequence has no use for a
// second thread, but the two directions of a bidirectional one have.
#pragma once

#include <span>

#include "executor/plan/plan.h"

namespace oarlock {

// Sets Step::fork on the first step of each pair of branches. Steps that are `constant` join none.
void FindBranches(std::vector<Step>& steps, const std::vector<bool>& constant);

using StepRunner = void (*)(std::span<const Step> steps, Frame& frame);

// `steps` are those of both branches.
void RunBranches(std::span<const Step> steps, Frame& frame, StepRunner run);

}  // namespace oarlock
