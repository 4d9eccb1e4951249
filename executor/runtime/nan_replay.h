// Runs a failed training step again, op by op and only up to the gate, to find where it stopped
// being finite.
#pragma once

#include "executor/runtime/data_pass.h"

namespace oarlock {

class NanReplay final : private StepObserver {
 public:
  // Both must outlive it. `program` is bound to its reader.
  NanReplay(const Program& program, Executor& original) : program_(program), original_(original) {}

  // The first op and variable that are not finite, and the rows at fault; nothing if `error` has
  // another cause. `runs` is the number of steps before this one.
  std::optional<std::string> FindCause(Stepper& stepper, const StepError& error, uint64_t runs);

 private:
  // The first of a kind.
  struct Finding {
    // The earliest of any rank.
    std::string OfAllRanks() const;

    int64_t step = 0;
    std::string message;
  };

  void Before(const Step& step, Frame& frame) override;
  void After(const Step& step, Frame& frame) override;
  std::vector<float> LargestOfEachRow(const Use& use, const Frame& frame) const;
  std::string Blame(const Step& step, const Use& output, Frame& frame, bool squared) const;

  const Program& program_;
  Executor& original_;
  std::optional<Executor> executor_;
  std::shared_ptr<const Plan> plan_;

  const Batch* batch_ = nullptr;
  std::vector<std::pair<const Step*, Frame*>> running_;
  int64_t steps_ = 0;  // of block 0
  Finding not_finite_;
  Finding too_large_;  // to be squared, as an optimizer may square the gradient that comes of it
};

}  // namespace oarlock
