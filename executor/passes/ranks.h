// Makes a training step of several ranks, each with its own rows, equal one step over all the rows.
//
// A value is the same on every rank, or made from a rank's rows, or a rank's part of a gradient.
// Ops that reduce the batch or keep statistics of it run on gathered rows, so the loss is that of
// the whole batch. The parts of a gradient then only need adding up, before anything reads them.
#pragma once

#include "executor/passes/graph.h"

namespace oarlock {

// Before the fusions.
void SpreadOverRanks(Graph& graph);
// After them. Each sum then travels while the rest of the backward pass runs.
void StartSumsEarly(Graph& graph);

}  // namespace oarlock
