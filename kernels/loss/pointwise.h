// Losses of one prediction and one label at a time.
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/device/body.h"
#include "kernels/math/scalar.h"

namespace oarlock {

enum class PointLoss : uint8_t { kLog, kBinary, kHinge, kLogits, kTeacherStudent, kDivergence };

struct PointLossOptions {
  PointLoss kind = PointLoss::kLog;
  bool log_target = false;  // kDivergence
  float epsilon = 0;        // kLog
  int ignored = 0;          // kLogits
  float low = 0;            // kTeacherStudent
  float high = 0;

  template <class T>
  OARLOCK_HD bool Ignores(T label) const {
    return std::trunc(label) == static_cast<T>(ignored);
  }
};

namespace scalar {
#include "kernels/loss/pointwise.inc"
}  // namespace scalar

// The loss at each position, or with `dloss` its gradient.
template <class T>
struct PointLosses {
  PointLossOptions options;
  const T* predictions;
  const T* labels;
  const T* weights;  // of the logarithmic term of kLogits; may be null
  const T* divisor;  // one value; may be null
  const T* dloss;
  bool added_up;  // `dloss` is one value
  T* out;

  OARLOCK_HD void operator()(int64_t i) const { scalar::ApplyPointLoss<T>(*this, scalar::At{i}); }
};

// The number of labels that count, or 1 if there are none.
template <class T>
struct CountLabels : Summing<int64_t> {
  PointLossOptions options;
  const T* labels;
  int64_t count;
  T* total;

  OARLOCK_HD int64_t Length(int64_t) const { return count; }
  OARLOCK_HD Value Load(int64_t, int64_t i) const { return options.Ignores(labels[i]) ? 0 : 1; }
  OARLOCK_HD void Store(int64_t, Value n) const { *total = static_cast<T>(n > 0 ? n : 1); }
};

// The sum of each run of `count` losses, over *divisor unless that is null or 0.
template <class T>
struct TotalLoss : Summing<double> {
  const T* losses;
  int64_t count;
  const T* divisor;
  T* totals;

  OARLOCK_HD int64_t Length(int64_t) const { return count; }
  OARLOCK_HD Value Load(int64_t run, int64_t i) const { return losses[run * count + i]; }
  OARLOCK_HD void Store(int64_t run, Value sum) const {
    totals[run] = static_cast<T>(divisor != nullptr && *divisor != 0 ? sum / *divisor : sum);
  }
};

}  // namespace oarlock
