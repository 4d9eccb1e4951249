// Runs a program over a data feed: binds its inputs to a reader, and steps until the rows run out.
#pragma once

#include "executor/runtime/executor.h"
#include "framework/data/dataset.h"

namespace oarlock {

// Removes the ops that make Paddle's py_reader and double-buffer readers. Their `read` ops stay.
void DropPaddleReaders(Program& program);

// The variables of the program's feed or read ops, in their order.
Names DeclaredInputs(const Program& program);
// What block 0 reads, but neither writes first nor stores, in no meaningful order.
Names UnwrittenInputs(const Program& program);

// A slot for each of DeclaredInputs. If there are none it fails, and offers a draft.
FeedDesc DeriveFeedDesc(const Program& program);

// Makes the program take its inputs from one `read` op. Slots are matched by name; the outputs of a
// `read` op, whose names Paddle makes up, by position if no name matches. A dense slot with no
// shape takes its variable's.
void BindReader(Program& program, FeedDesc& desc);

// Runs `plan` on each batch and then calls `after_batch`. An op's error names the batch's rows.
RowAccount RunPass(Executor& executor, const std::shared_ptr<const Plan>& plan,
                   std::unique_ptr<BatchReader> batches,
                   FunctionRef<void(const BatchReader&)> after_batch);

}  // namespace oarlock
