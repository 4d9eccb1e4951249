// The portable bodies of update.h, and the steps around an update.
#pragma once

#include "kernels/math/scalar.h"
#include "kernels/optimizer/update.h"

namespace oarlock {
namespace scalar {
#include "kernels/optimizer/rules.inc"
}  // namespace scalar

template <class T>
struct UpdateElements {
  Update<T> update;
  const T* grad;

  OARLOCK_HD void operator()(int64_t i) const {
    scalar::ApplyRule(update.options.rule, update.Terms(), update, scalar::At{i}, grad[i]);
  }
};

// A gradient's groups by ascending id.
struct SortedGroups {
  int64_t count = 0;
  const int64_t* ids = nullptr;
  const int64_t* groups = nullptr;

  // The first place whose id is at least `id`.
  OARLOCK_HD int64_t Find(int64_t id) const {
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
      const int64_t middle = (low + high) / 2;
      ids[middle] < id ? low = middle + 1 : high = middle;
    }
    return low;
  }
};

// Covers the groups if the update is lazy, and else every row of the parameter.
template <class T>
struct UpdateRowElements {
  int64_t width;
  Update<T> update;
  GradientRows<T> grad;
  SortedGroups sorted;

  OARLOCK_HD void operator()(int64_t item, int64_t column) const {
    int64_t row = item;
    int64_t group = item;
    if (update.options.lazy) {
      row = grad.groups.ids[group];
    } else {
      const int64_t place = sorted.Find(row);
      group = place < sorted.count && sorted.ids[place] == row ? sorted.groups[place] : -1;
    }
    const T g = group < 0 ? 0 : scalar::GroupGradient<T>(grad, group, scalar::At{column});
    scalar::ApplyRule(update.options.rule, update.Terms(), update, scalar::At{row * width + column},
                      g);
  }
};

// Either power may be null.
template <class T>
struct AdvanceBetaPowers {
  T beta1, beta2;
  T* beta1_power;
  T* beta2_power;

  OARLOCK_HD void operator()(int64_t) const {
    if (beta1_power != nullptr) *beta1_power *= beta1;
    if (beta2_power != nullptr) *beta2_power *= beta2;
  }
};

// LAMB's learning rate, from the squared norms of the parameter and of its direction.
template <class T>
struct TrustedRate {
  const T* rate;
  const T* squares;
  T* trusted;

  OARLOCK_HD void operator()(int64_t) const {
    *trusted =
        *rate *
        (squares[0] > 0 && squares[1] > 0 ? std::sqrt(squares[0]) / std::sqrt(squares[1]) : 1);
  }
};

}  // namespace oarlock
