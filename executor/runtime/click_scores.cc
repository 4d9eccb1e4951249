#include "executor/runtime/click_scores.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "framework/base/communicator.h"

namespace oarlock {
namespace {

template <class T>
void JoinThoseOfAllRanks(std::vector<T>& values) {
  if (Ranks() == nullptr) return;
  RankParts all;
  Ranks()->AllGather(values.data(), std::ssize(values) * sizeof(T), all);
  values.resize(all.bytes.size() / sizeof(T));
  std::ranges::copy(all.bytes, reinterpret_cast<char*>(values.data()));
}

// Both are sorted.
template <class Rows>
double Auc(const Rows& negatives, const Rows& positives) {
  auto below = negatives.begin();
  auto through = below;
  double wins = 0;  // a tie is half of one
  for (const auto& positive : positives) {
    while (below != negatives.end() && *below < positive) ++below;
    while (through != negatives.end() && *through <= positive) ++through;
    wins +=
        static_cast<double>(below - negatives.begin()) + 0.5 * static_cast<double>(through - below);
  }
  return wins / static_cast<double>(negatives.size()) / static_cast<double>(positives.size());
}

}  // namespace

std::vector<std::string> ClickScores::NamesFor(bool has_users) {
  std::vector<std::string> names = {"auc", "log_loss", "calibration", "normalized_entropy"};
  if (has_users) names.emplace_back("group_auc");
  return names;
}

void ClickScores::Add(const Tensor& predicted, const Tensor& labels,
                      std::span<const uint64_t> users) {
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
    if (clicks[row] < 0) continue;
    chances_[clicks[row] > 0 ? 1 : 0].push_back(chance);
    if (std::ssize(users) == rows) users_[clicks[row] > 0 ? 1 : 0].push_back(users[row]);
  }
}

// Each user who has both kinds of label counts for as many rows as they have.
double ClickScores::GroupAuc() const {
  using Row = std::pair<uint64_t, float>;
  std::vector<Row> rows[2];
  for (const int label : {0, 1}) {
    if (users_[label].size() != chances_[label].size()) return NAN;  // several labels a row
    for (size_t i = 0; i < users_[label].size(); ++i)
      rows[label].emplace_back(users_[label][i], chances_[label][i]);
    std::ranges::sort(rows[label]);
  }
  double sum = 0;
  double weights = 0;
  for (auto next = rows[1].begin(); next != rows[1].end();) {
    const auto negatives = std::ranges::equal_range(rows[0], next->first, {}, &Row::first);
    const auto positives = std::ranges::equal_range(rows[1], next->first, {}, &Row::first);
    next = positives.end();
    if (negatives.empty()) continue;
    const auto weight = static_cast<double>(negatives.size() + positives.size());
    sum += weight * Auc(negatives, positives);
    weights += weight;
  }
  return sum / weights;
}

std::map<std::string, double> ClickScores::Finish(bool has_users) {
  constexpr double kLeast = 1e-15;
  for (const int label : {0, 1}) {
    JoinThoseOfAllRanks(chances_[label]);
    JoinThoseOfAllRanks(users_[label]);
  }
  std::map<std::string, double> scores;
  if (has_users) scores["group_auc"] = GroupAuc();
  double loss = 0;
  double expected = 0;
  for (const int label : {0, 1}) {
    std::ranges::sort(chances_[label]);
    for (const double chance : chances_[label]) {
      loss -= std::log(std::max(label == 1 ? chance : 1 - chance, kLeast));
      expected += chance;
    }
  }
  const auto clicks = static_cast<double>(chances_[1].size());
  const double rows = clicks + static_cast<double>(chances_[0].size());
  const double rate = clicks / rows;
  scores["auc"] = Auc(chances_[0], chances_[1]);
  scores["log_loss"] = loss / rows;
  scores["calibration"] = clicks > 0 ? expected / clicks : NAN;
  scores["normalized_entropy"] =
      loss / rows / -(rate * std::log(rate) + (1 - rate) * std::log1p(-rate));
  return scores;
}

}  // namespace oarlock
