#include "executor/runtime/click_scores.h"

#include <algorithm>
#include <cmath>

namespace oarlock {

void ClickScores::Add(const Tensor& predicted, const Tensor& labels) {
  const int64_t rows = labels.numel();
  Require(
      predicted.rank() > 0 && predicted.dims()[0] == rows && (rows == 0 || predicted.numel() > 0),
      "cannot score predictions of dims ", predicted.dims(), " against labels of dims ",
      labels.dims());
  const std::vector<float> chances = predicted.ToVector<float>();
  const std::vector<float> clicks = labels.ToVector<float>();
  for (int64_t row = 0; row < rows; ++row) {
    const float chance = chances[(row + 1) * predicted.dims().width() - 1];
    Require(chance >= 0 && chance <= 1, "a prediction is ", chance, ", which is not from 0 to 1");
    chances_[clicks[row] != 0 ? 1 : 0].push_back(chance);
  }
}

double ClickScores::Auc() {
  auto& [negatives, positives] = chances_;
  std::ranges::sort(negatives);
  double wins = 0;  // a tie is half of one
  for (const float chance : positives) {
    const auto ties = std::ranges::equal_range(negatives, chance);
    wins += static_cast<double>(ties.begin() - negatives.begin()) +
            0.5 * static_cast<double>(ties.size());
  }
  return wins / static_cast<double>(negatives.size()) / static_cast<double>(positives.size());
}

double ClickScores::LogLoss() const {
  constexpr double kLeast = 1e-15;
  double sum = 0;
  for (const double chance : chances_[0]) sum -= std::log(std::max(1 - chance, kLeast));
  for (const double chance : chances_[1]) sum -= std::log(std::max(chance, kLeast));
  return sum / static_cast<double>(chances_[0].size() + chances_[1].size());
}

}  // namespace oarlock
