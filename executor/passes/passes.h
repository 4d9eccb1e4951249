// From a block of a program to a checked graph of only the ops that matter.
#pragma once

#include "executor/passes/graph.h"

namespace oarlock {

// In block 0, a persistable variable that is read before it is written comes from the scope. Feed
// and fetch ops are left out, and so is a reader whose outputs are given as inputs.
void Import(Graph& graph, const BlockRequest& request);

// Keeps the ops with side effects, and what they and the results need. Unbinds the optional outputs
// that nothing reads. Without `keep_stores`, a store stays only if its op does.
void Prune(Graph& graph, bool keep_stores);

// Infers the static shapes. Fails with every missing op, kernel and variable at once.
void Check(Graph& graph, const KernelPolicy& policy);

// What a training step throws when its loss or a gradient is NaN or infinite.
class NotFinite : public Error {
 public:
  using Error::Error;
};

// Orders a training step as compute, gate, commit. The gate checks the loss, staged statistics and
// every gradient that an optimizer takes; the optimizers, and whatever depends on them, come after
// it.
void AddGate(Graph& graph);

}  // namespace oarlock
