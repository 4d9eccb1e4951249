// Gives each op its kernel, and each value its place and layout, adding transforms between them.
#pragma once

#include <vector>

#include "executor/plan/plan.h"

namespace oarlock {

struct Target {
  KernelPolicy policy;
  Place device;  // where the plan computes: the CPU, or a device that is not yet open
  Purpose purpose = Purpose::kRun;
};

// Takes the graph's nodes. Afterwards its results are plain and where the request wants them, and
// its stores are the variables that the last step writes.
std::vector<Step> Lower(Graph& graph, const BlockRequest& request, const Target& target,
                        BlockCompiler compile);

}  // namespace oarlock
