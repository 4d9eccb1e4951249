// A plan for people to read.
#pragma once

#include <string>

#include "executor/plan/plan.h"

namespace oarlock {

struct ExplainedStep {
  const Plan* plan;
  const Step* step;
  int depth;      // of sub-blocks
  bool constant;  // it runs only once
};

// In order of running, with a sub-block's steps after its op.
std::vector<ExplainedStep> ListSteps(const Plan& plan);

// Each step with its ops, its kernel, why the others lost, and what it writes.
std::string ExplainAsText(const Plan& plan);
// The same as a Graphviz graph, with an edge for each value.
std::string ExplainAsDot(const Plan& plan);

}  // namespace oarlock
