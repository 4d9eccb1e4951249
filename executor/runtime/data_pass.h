// Runs a program over a data feed: binds its inputs to a reader, and steps until the rows run out.
#pragma once

#include "executor/runtime/executor.h"
#include "framework/base/communicator.h"
#include "framework/data/dataset.h"

namespace oarlock {

// The variable of the scope that holds the reader during a pass.
inline constexpr char kReaderName[] = "@READER@";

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

// An op failed. The message names the batch's rows.
class StepError : public Error {
 public:
  explicit StepError(const std::string& message, bool not_finite = false)
      : Error(message), not_finite(not_finite) {}

  bool not_finite;
};

class Interrupted : public Error {
 public:
  Interrupted() : Error("interrupted") {}
};

// "the batch is rows a.txt:1 to a.txt:32"
std::string DescribeBatch(const Batch& batch);

// The sum of the accounts of all ranks.
RowAccount OverRanks(const RowAccount& rows);

// Runs a plan on each of a reader's batches. Several ranks step together, until none has rows left.
class Stepper {
 public:
  Stepper(Executor& executor, std::shared_ptr<const Plan> plan,
          std::unique_ptr<BatchReader> batches);
  ~Stepper() { handle_.reset(); }
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;

  // False at the end. If any rank asks to `interrupt`, all throw Interrupted instead.
  bool Step(bool interrupt = false);
  // The next run of any plan over the scope gets the same batch.
  void Repeat() { reader_->Repeat(); }
  const BatchReader& reader() const { return *reader_; }
  // Of the last step, on all ranks.
  int64_t rows() const { return Ranks() != nullptr ? all_rows_ : reader_->batch().rows(); }

 private:
  Executor& executor_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<BatchReader> reader_;
  ResourceHandle& handle_;
  int64_t all_rows_ = 0;
};

// Runs `plan` on each batch and then calls `after_batch`.
RowAccount RunPass(Executor& executor, const std::shared_ptr<const Plan>& plan,
                   std::unique_ptr<BatchReader> batches,
                   FunctionRef<void(const BatchReader&)> after_batch);

}  // namespace oarlock
