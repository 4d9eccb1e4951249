// The training loop: epochs and passes, evaluation, early stopping, checkpoints, steps that are not
// finite, and curves (docs/training.md). With several ranks, every rank calls it.
#pragma once

#include "executor/runtime/trainer.h"

namespace oarlock {

enum class OnNan : uint8_t { kStop, kSkip };

struct StepSummary {
  int64_t epoch;  // from 1
  Phase phase;
  const BatchReader& reader;  // this rank's, with the step's batch
  // A copy on the host of one of FitOptions::fetch, in the first phase.
  FunctionRef<Variable(size_t)> fetch;
};

struct PassSummary {
  int64_t epoch = 0;
  std::string name;                  // with pass_per_folder
  std::optional<Evaluation> before;  // with score_before
};

struct EpochSummary {
  int64_t epoch = 0;  // from 1
  // These two cover the whole epoch, even if it was resumed. Means are by rows, for each phase.
  RowAccount rows;
  std::vector<std::vector<std::pair<std::string, double>>> means;
  double rows_per_second = 0;
  std::optional<Evaluation> evaluation;
};

struct FitOptions {
  int64_t epochs = 1;
  // Where shuffles and random ops start counting, so that a second fit does not repeat the first.
  int64_t first_epoch = 0;
  int64_t first_step = 0;
  Names watch;  // variables whose mean is kept for each step; without any, the loss is only shown
  Names fetch;  // further variables, for after_step

  Dataset* eval = nullptr;  // scored after each epoch
  EvaluationOptions evaluation;
  bool score_before = false;  // scores each pass before it is trained on
  // Stops after this many epochs without a better score, and goes back to the best; 0 for never.
  int64_t patience = 0;
  std::string monitor;  // that score; by default auc, or else loss

  Path checkpoint;               // the folder to write them to, and to resume from
  int64_t checkpoint_every = 0;  // steps; one is also written after each pass
  int64_t checkpoint_keep = 3;
  OnNan on_nan = OnNan::kStop;
  Path log_dir;  // for TensorBoard
  int64_t log_every = 100;

  // What these throw passes through, and no checkpoint is written for it.
  std::function<void(const StepSummary&)> after_step;
  std::function<void(const PassSummary&)> after_pass;        // before the pass's checkpoint
  std::function<void(const RowAccount&)> before_evaluation;  // gets the epoch's account
  std::function<void(const EpochSummary&)> after_epoch;
  // Asked before each batch, and when a reader fails, as it does after InterruptReaders. If it is
  // true on any rank, a checkpoint is written and Fit returns.
  std::function<bool()> interrupted;
};

// Of this call alone, and of all ranks.
struct FitResult {
  enum Ending : uint8_t { kFinished, kStoppedEarly, kInterrupted };

  Ending ending = kFinished;
  RowAccount rows;
  int64_t steps = 0;
  int64_t skipped_steps = 0;  // they are not among `steps`
  double seconds = 0;         // without evaluation, checkpoints and after_pass
  int64_t resumed_at = 0;     // the steps that the checkpoint had behind it
  int64_t best_epoch = 0;     // with patience, the one whose variables the scope now holds
  // For each phase and watched variable, its mean at each step.
  std::vector<std::vector<std::pair<std::string, std::vector<double>>>> watched;
  std::vector<PassSummary> passes;
  std::vector<EpochSummary> epochs;
};

FitResult Fit(Trainer& trainer, Dataset& data, const FitOptions& options);

}  // namespace oarlock
