#include "executor/runtime/early_stopping.h"

#include <cmath>

namespace oarlock {
namespace {

// Lower is better.
double Badness(std::string_view name, double score) {
  if (name == "calibration") return std::abs(std::log(score));
  constexpr std::string_view kRising[] = {"auc",       "group_auc", "accuracy",
                                          "precision", "recall",    "f1"};
  return std::ranges::count(kRising, name) > 0 ? -score : score;
}

}  // namespace

EarlyStopping::EarlyStopping(int64_t patience, std::string monitor, const Names& scores)
    : patience_(patience), monitor_(std::move(monitor)) {
  if (monitor_.empty()) monitor_ = scores[0];
  Require(std::ranges::count(scores, monitor_) > 0, "early stopping cannot follow ",
          Quoted(monitor_), "; this job's scores are ", Join(scores));
}

bool EarlyStopping::Judge(const Scores& scores, int64_t checkpoint, TrainingState& state) const {
  const double score = scores.at(monitor_);
  Require(!std::isnan(score), "early stopping cannot follow ", monitor_,
          ", which is not a number; do the rows to evaluate have both kinds of label?");
  if (state.best.monitor == monitor_ &&
      Badness(monitor_, score) >= Badness(monitor_, state.best.score))
    return false;
  state.best = {state.epoch + 1, monitor_, score, checkpoint};
  return true;
}

bool EarlyStopping::RanOut(const TrainingState& state) const {
  return state.best.monitor == monitor_ && state.epoch - state.best.epoch >= patience_;
}

}  // namespace oarlock
