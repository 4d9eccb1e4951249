// Trains a job that Paddle saved. The same job, data, seed and threads give the same bits.
#pragma once

#include <map>
#include <optional>

#include "executor/runtime/data_pass.h"

namespace oarlock {

struct Job {
  // The folder holds main_program and startup_program, and perhaps test_program and
  // data_feed.prototxt.
  static Job Load(const Path& folder);
  static Path DescriptorIn(const Path& folder) { return folder / "data_feed.prototxt"; }

  Program main;
  Program startup;
  std::optional<Program> test;
};

// The op that yields the loss names it. Empty if no op has that role.
std::string LossName(const Program& program);

struct Evaluation {
  RowAccount rows;
  // "auc" and "log_loss" if the program has an auc op, and "loss" if it marks one.
  std::map<std::string, double> scores;
};

class Trainer {
 public:
  using OnBatch = FunctionRef<void(const BatchReader&)>;
  using OnStep = FunctionRef<void(const BatchReader&, Phase)>;

  // Checks the programs, and runs the startup program. `fetch` names the variables to watch.
  Trainer(Job job, FeedDesc desc, const Names& fetch, const RunOptions& options);

  // Adds a second job that trains on each pass after the first has, and reads page views as single
  // rows. Variables with one name are shared, and start as the first job's startup program says.
  void AddUpdatePhase(Job job, const Names& fetch);
  // Replaces variables by those in a combined file or a folder. Returns those that a folder lacks.
  Names LoadParameters(const Path& params);
  // Checks the test program, so that a fault in it is found before training.
  void PrepareEvaluation();

  // What to make data sets with: the descriptor, completed from the programs.
  const FeedDesc& desc() const { return desc_; }
  // `epoch` counts from 0, and chooses the shuffle. The account covers both phases.
  RowAccount TrainEpoch(Dataset& data, uint64_t epoch, OnStep after_step);
  // The mean of a watched variable in the last step.
  double Watched(size_t index) const;
  // A copy on the host of a watched variable of the last step.
  Variable Fetch(size_t index) const { return executor_.Result(index).CopyTo({}); }
  // In test mode. It changes no persistable variable.
  Evaluation Evaluate(Dataset& data, OnBatch after_batch);

  // It declares the stored variables of both phases.
  const Program& program() const { return job_.main; }
  Scope& scope() { return scope_; }

 private:
  Job job_;
  FeedDesc desc_;
  Scope scope_;
  Executor executor_;
  std::shared_ptr<const Plan> train_;
  std::shared_ptr<const Plan> update_;
  std::shared_ptr<const Plan> evaluate_;
  bool has_auc_ = false;
  bool has_loss_ = false;
};

}  // namespace oarlock
