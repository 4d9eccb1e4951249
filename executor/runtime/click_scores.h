#pragma once

#include <map>
#include <vector>

#include "framework/tensor/tensor.h"

namespace oarlock {

// Exact scores of predicted clicks over any number of batches. It keeps four bytes a row, and eight
// more for its user.
class ClickScores {
 public:
  static std::vector<std::string> NamesFor(bool has_users);

  // As the auc op takes them: the last column of `predicted` is the chance that the label is above
  // 0, and rows with a label below 0 are left out. `users` is empty, or has one for each row.
  void Add(const Tensor& predicted, const Tensor& labels, std::span<const uint64_t> users);
  // Over the rows of all ranks. A score that needs both kinds of label is NaN without them.
  std::map<std::string, double> Finish(bool has_users);

 private:
  double GroupAuc() const;

  // By label.
  std::vector<float> chances_[2];
  std::vector<uint64_t> users_[2];
};

}  // namespace oarlock
