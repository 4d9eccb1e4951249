// Follows one score from epoch to epoch.
#pragma once

#include "executor/runtime/evaluation.h"
#include "executor/runtime/training_state.h"

namespace oarlock {

class EarlyStopping {
 public:
  // `monitor` is one of `scores`; if it is empty, auc or else loss.
  EarlyStopping(int64_t patience, std::string monitor, const Names& scores);

  // Whether the epoch that is ending is the best. If so it notes the checkpoint that is to hold it.
  bool Judge(const Scores& scores, int64_t checkpoint, TrainingState& state) const;
  // Between epochs.
  bool RanOut(const TrainingState& state) const;

 private:
  int64_t patience_;
  std::string monitor_;
};

}  // namespace oarlock
