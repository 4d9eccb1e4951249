// A job that is ready to train and to be scored; fit.h has the loop. The same job, data, seed and
// threads give the same bits.
#pragma once

#include <optional>

#include "executor/runtime/evaluation.h"
#include "executor/runtime/hashed_tables.h"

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

// Without its gradient and optimizer ops.
Program ForwardPart(Program program);
// The op that yields the loss names it. Empty if no op has that role.
std::string LossName(const Program& program);

// Runs the startup program's ops, but for those whose outputs have a value already.
void InitializeMissing(Program startup, Executor& executor);

class Trainer {
 public:
  // Checks the programs, and runs the startup program. A `scope` that is given must outlive the
  // trainer; its variables keep their values, and only the missing ones are initialised.
  Trainer(Job job, FeedDesc desc, const RunOptions& options, TableOptions tables = {},
          Scope* scope = nullptr);

  // Adds a second job that trains on each pass after the first has, and reads page views as single
  // rows. Variables with one name are shared, and start as the first job's startup program says.
  void AddUpdatePhase(Job job);
  // Replaces variables by those in a combined file or a folder. Returns those that a folder lacks.
  Names LoadParameters(const Path& params);
  // Checks the test program, so that a fault in it is found before training. Returns the names of
  // the scores.
  Names PrepareEvaluation(const EvaluationOptions& options = {});
  // In test mode, over the rows of all ranks. It changes no persistable variable. `pass` chooses
  // the shuffle, if the data has one.
  Evaluation Evaluate(Dataset& data, const EvaluationOptions& options = {}, uint64_t pass = 0);

  // The plan of a training step whose results are `fetch`.
  const std::shared_ptr<const Plan>& StepPlan(Phase phase, const Names& fetch);
  int phases() const { return static_cast<int>(phases_.size()); }
  // The first phase's program declares the stored variables of both.
  const Program& program(Phase phase = Phase::kJoin) const { return PhaseOf(phase).program; }
  // Of the ops, stored variables and hashed tables of all phases, whatever the feed and the ranks.
  uint64_t fingerprint() const { return fingerprint_; }
  // What to make data sets with: the descriptor, completed from the programs.
  const FeedDesc& desc() const { return desc_; }
  Scope& scope() { return scope_; }
  Executor& executor() { return executor_; }
  HashedTables& tables() { return tables_; }

 private:
  // With the last plan that was asked for.
  struct Planned {
    Program program;
    Names fetch;
    std::shared_ptr<const Plan> plan;
  };

  const Planned& PhaseOf(Phase phase) const { return phases_.at(static_cast<size_t>(phase)); }
  const std::shared_ptr<const Plan>& PlanFor(Planned& planned, const Names& fetch, Purpose purpose);
  void AddPhase(Job& job);
  Scorer ScorerFor(const EvaluationOptions& options);

  FeedDesc desc_;
  Scope own_scope_;
  Scope& scope_;
  HashedTables tables_;
  Executor executor_;
  std::deque<Planned> phases_;
  Planned test_;
  bool test_is_bound_ = false;
  uint64_t fingerprint_ = 0;
};

}  // namespace oarlock
