// The loss of connectionist temporal classification, for one sequence, on the host.
#pragma once

#include <cstdint>
#include <span>

namespace oarlock {

template <class T>
struct CtcSequence {
  std::span<const int64_t> labels;
  int64_t blank;
  int64_t steps;
  int64_t stride;  // between steps
  int64_t classes;
  const T* log_chances;
  const T* chances;
  T* grad;  // of the logits; may be null
};

// 0, with `grad` left alone, if the labels do not fit in the steps. T is float or double.
template <class T>
T CtcLoss(const CtcSequence<T>& sequence);

}  // namespace oarlock
