// Applies an optimizer's rule (rules.inc) to a parameter and its state, in place.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/sparse/group_ids.h"

namespace oarlock {

// kLambDirection leaves the parameter alone, and writes its direction to the third state.
enum class UpdateRule : uint8_t {
  kSgd,
  kMomentum,
  kAdagrad,
  kAdadelta,
  kAdam,
  kAdamax,
  kRmsProp,
  kFtrl,
  kLambDirection
};

// What a rule takes from attributes.
struct UpdateOptions {
  UpdateRule rule = UpdateRule::kSgd;
  bool variant = false;  // Nesterov momentum, decayed Adagrad, centered RMSProp
  bool lazy = false;     // a sparse gradient moves only its own rows
  float beta1 = 0;       // the share of a first moment that is kept
  float beta2 = 0;       // the same for a second moment
  float epsilon = 0;
  float l1 = 0;
  float l2 = 0;     // also the weight decay
  float scale = 1;  // of momentum's gradient, of Adam's learning rate; FTRL's power of the rate
};

// The numbers of one step, as a T or a vector of them.
template <class V>
struct UpdateTerms {
  V rate, beta1, beta2, epsilon, l1, l2, scale;
  V debias1, debias2;  // 1 / (1 - beta1^t) and sqrt(1 - beta2^t)
  bool variant, roots;
};

template <class T>
struct Update {
  UpdateOptions options;
  const T* rate = nullptr;         // one value; null stands for 1
  const T* beta1_power = nullptr;  // one value each, or null
  const T* beta2_power = nullptr;
  T* param = nullptr;
  T* state[3] = {};  // those that the rule uses, in the order of rules.inc

  OARLOCK_HD UpdateTerms<T> Terms() const {
    return {rate != nullptr ? *rate : 1,
            options.beta1,
            options.beta2,
            options.epsilon,
            options.l1,
            options.l2,
            options.scale,
            beta1_power != nullptr ? 1 / (1 - *beta1_power) : 1,
            beta2_power != nullptr ? std::sqrt(1 - *beta2_power) : 1,
            options.variant,
            options.scale == -0.5F};
  }
};

// Rows of a gradient. Without offsets, group g is row g of the values alone.
template <class T>
struct GradientRows {
  int64_t width;
  IdGroups groups;
  const T* values;

  OARLOCK_HD int64_t Begin(int64_t group) const {
    return groups.offsets != nullptr ? groups.offsets[group] : group;
  }
  OARLOCK_HD const T* Member(int64_t i) const {
    return values + (groups.offsets != nullptr ? groups.members[i] : i) * width;
  }
};

// T is float or double.
template <class T>
void UpdateDense(Context& context, const Update<T>& update, const T* grad, int64_t count);

// The ids are distinct and below `height`. Unless the update is lazy, other rows get a gradient of
// 0.
template <class T>
void UpdateRows(Context& context, const Update<T>& update, const GradientRows<T>& grad,
                int64_t height);

}  // namespace oarlock
