// Writes all that serving needs into one folder (docs/serving.md).
#pragma once

#include "framework/data/feed_desc.h"
#include "framework/tensor/scope.h"

namespace oarlock {

// What its fetch ops take, or else what its last auc op scores. Empty if it has neither.
Names ServedOutputs(const Program& program);

// The part of `program` that computes `fetch`, in test mode, with its weights, its hashed tables
// without optimizer state, and `desc`, which may be null. `program` may be a training program,
// rewritten for hashed tables and bound to a reader or not. `fetch` defaults to ServedOutputs. The
// folder appears whole or not at all. With several ranks, every rank calls it and rank 0 writes.
void Export(const Program& program, Scope& scope, const FeedDesc* desc, const Names& fetch,
            const Path& folder);

// If `folder` is an export, fails unless its version is known and its files are as they were.
void VerifyExport(const Path& folder);
bool IsExport(const Path& folder);

}  // namespace oarlock
