// What an evaluation scores, and how its batches add up.
#pragma once

#include <functional>
#include <map>

#include "executor/runtime/click_scores.h"
#include "executor/runtime/data_pass.h"

namespace oarlock {

struct EvaluationOptions {
  std::string loss;  // by default the variable that the program marks as its loss
  Names means;       // further variables, whose means are weighted by each batch's rows
  std::function<void(const BatchReader&)> after_batch;
  std::function<bool()> interrupted;  // asked before each batch; true throws Interrupted
};

// By name; docs/training.md lists them.
using Scores = std::map<std::string, double>;

struct Evaluation {
  RowAccount rows;
  Scores scores;
};

// Of all its elements.
double MeanOf(const Variable& variable);

class Scorer {
 public:
  // Scores the `loss` and the metric ops of `test`. An auc op may stand in `main` instead.
  Scorer(const Program& test, const Program& main, const std::string& loss, const Names& means,
         bool has_users);

  // The results that a run must have.
  const Names& fetch() const { return fetch_; }
  Names names() const;
  void Add(const Executor& executor, const Batch& batch);
  // Over the batches of all ranks.
  Scores Finish();

 private:
  // The sum of one variable's means, over that of another's. Without another, the mean by rows.
  struct Ratio {
    std::string name;
    size_t above;
    std::vector<size_t> below;  // several are averaged
    double sums[2] = {};
  };

  size_t Fetch(const std::string& variable);

  Names fetch_;
  bool has_users_;
  std::optional<ClickScores> clicks_;  // of the first two results
  std::vector<Ratio> ratios_;
};

}  // namespace oarlock
