#pragma once

#include <vector>

#include "framework/tensor/tensor.h"

namespace oarlock {

// Exact AUC and log loss over any number of batches. It keeps four bytes a row.
class ClickScores {
 public:
  // As the auc op takes them: the last column of `predicted` is the chance that the label is not 0.
  void Add(const Tensor& predicted, const Tensor& labels);

  // NaN unless both kinds of label were seen.
  double Auc();
  double LogLoss() const;

 private:
  std::vector<float> chances_[2];  // by label
};

}  // namespace oarlock
