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

template <class T>
struct PointLossValue {
  PointLossOptions options;
  const T* predictions;
  const T* labels;
  const T* weights;  // of the logarithmic term of kLogits; may be null
  const T* divisor;  // one value; may be null
  T* losses;

  OARLOCK_HD T Loss(T x, T y, T weight) const {
    const auto floored_log = [](T value) { return std::fmax(std::log(value), T{-100}); };
    switch (options.kind) {
      case PointLoss::kLog:
        return -y * std::log(x + options.epsilon) - (1 - y) * std::log(1 - x + options.epsilon);
      case PointLoss::kBinary: return (y - 1) * floored_log(1 - x) - y * floored_log(x);
      case PointLoss::kHinge: return x * (2 * y - 1) > 1 ? 0 : 1 - x * (2 * y - 1);
      case PointLoss::kLogits:
        return options.Ignores(y)
                   ? 0
                   : (x > 0 ? x : 0) - x * y + weight * scalar::Softplus(-std::abs(x));
      case PointLoss::kTeacherStudent:
        return y < 0 ? scalar::Softplus(x) - (y < -1 ? 0 : x) : 2 * scalar::Softplus(x) - x * y;
      default:
        if (options.log_target) return std::exp(y) * (y - x);
        return y <= 0 ? 0 : y * (std::log(y) - x);
    }
  }
  OARLOCK_HD void operator()(int64_t i) const {
    const T loss = Loss(predictions[i], labels[i], weights != nullptr ? weights[i] : 1);
    losses[i] = divisor != nullptr ? loss / *divisor : loss;
  }
};

template <class T>
struct PointLossSlope {
  PointLossOptions options;
  const T* predictions;
  const T* labels;
  const T* weights;
  const T* divisor;
  const T* dloss;
  int64_t dloss_step;  // 0 if the losses were added up
  T* dpredictions;

  OARLOCK_HD T Slope(T x, T y, T weight) const {
    switch (options.kind) {
      case PointLoss::kLog: return (1 - y) / (1 - x + options.epsilon) - y / (x + options.epsilon);
      case PointLoss::kBinary: return (x - y) / std::fmax((1 - x) * x, static_cast<T>(1e-12));
      case PointLoss::kHinge: return x * (2 * y - 1) < 1 ? 1 - 2 * y : 0;
      case PointLoss::kLogits: {
        const T tail = weight * scalar::Sigmoid(-std::abs(x));
        return options.Ignores(y) ? 0 : (x >= 0 ? 1 - tail : tail) - y;
      }
      case PointLoss::kTeacherStudent:
        if (x <= options.low || x >= options.high) return 0;
        return y < 0 ? scalar::Sigmoid(x) - (y < -1 ? 0 : 1) : 2 * scalar::Sigmoid(x) - y;
      default:
        if (options.log_target) return -std::exp(y);
        return y <= 0 ? 0 : -y;
    }
  }
  OARLOCK_HD void operator()(int64_t i) const {
    const T grad = dloss[i * dloss_step] *
                   Slope(predictions[i], labels[i], weights != nullptr ? weights[i] : 1);
    dpredictions[i] = divisor != nullptr ? grad / *divisor : grad;
  }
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
