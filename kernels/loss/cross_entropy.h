// Losses over the classes of a tensor seen as [outer, classes, inner]. An item is one of its
// outer * inner lists of classes.
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/base/dims.h"
#include "framework/device/body.h"
#include "kernels/math/scalar.h"

namespace oarlock {

// -log(p), with Paddle's 1e20 in place of infinity.
template <class T>
OARLOCK_HD T Surprise(T p) {
  return p == 0 ? static_cast<T>(1e20) : -std::log(p);
}

OARLOCK_HD inline int64_t ClassAt(AxisView shape, int64_t item, int64_t index) {
  return shape.inner == 1
             ? item * shape.size + index
             : (item / shape.inner * shape.size + index) * shape.inner + item % shape.inner;
}

// One class for each item.
struct HardLabels {
  AxisView shape;
  int64_t ignored;
  const int64_t* labels;

  OARLOCK_HD bool Counts(int64_t item) const { return labels[item] != ignored; }
  OARLOCK_HD int64_t At(int64_t item) const { return ClassAt(shape, item, labels[item]); }
};

template <class T>
struct HardCrossEntropy {
  HardLabels labels;
  const T* x;
  T* losses;
  T* matched;  // the probability of each label; may be null

  OARLOCK_HD void operator()(int64_t item) const {
    const T p = labels.Counts(item) ? x[labels.At(item)] : 0;
    losses[item] = labels.Counts(item) ? Surprise(p) : 0;
    if (matched != nullptr) matched[item] = p;
  }
};

// Subtracts dloss / p at each label. Without `x` and `matched`, p is 1, which completes the
// gradient of logits.
template <class T>
struct HardCrossEntropyGrad {
  HardLabels labels;
  const T* x;
  const T* matched;
  const T* dloss;
  T* dx;

  OARLOCK_HD void operator()(int64_t item) const {
    if (!labels.Counts(item)) return;
    const int64_t i = labels.At(item);
    dx[i] -= dloss[item] / (matched != nullptr ? matched[item] : x != nullptr ? x[i] : 1);
  }
};

template <class T>
struct SoftCrossEntropy : Summing<T> {
  AxisView shape;
  const T* x;
  const T* labels;
  T* losses;

  OARLOCK_HD int64_t Length(int64_t) const { return shape.size; }
  OARLOCK_HD T Load(int64_t item, int64_t j) const {
    const int64_t i = ClassAt(shape, item, j);
    return labels[i] * Surprise(x[i]);
  }
  OARLOCK_HD void Store(int64_t item, T total) const { losses[item] = total; }
};

// With `mass`, the sum of each item's labels, it is the gradient of the logits behind x.
template <class T>
struct SoftCrossEntropyGrad {
  int64_t width;  // the classes
  AxisView shape;
  const T* x;
  const T* labels;
  const T* mass;
  const T* dloss;
  T* dx;

  OARLOCK_HD void operator()(int64_t item, int64_t j) const {
    const int64_t i = ClassAt(shape, item, j);
    dx[i] = dloss[item] * (mass != nullptr  ? x[i] * mass[item] - labels[i]
                           : labels[i] == 0 ? 0
                                            : -labels[i] / x[i]);
  }
};

// The gradient of each loss, or 0 where its label is ignored.
template <class T>
struct DropIgnored {
  HardLabels labels;
  const T* dloss;
  T* kept;

  OARLOCK_HD void operator()(int64_t item) const {
    kept[item] = labels.Counts(item) ? dloss[item] : 0;
  }
};

// x holds logarithms. `weights` has one for each class, or is null.
template <class T>
struct LikelihoodLoss {
  HardLabels labels;
  const T* x;
  const T* weights;
  T* losses;
  T* item_weights;

  OARLOCK_HD void operator()(int64_t item) const {
    item_weights[item] = !labels.Counts(item) ? 0
                         : weights != nullptr ? weights[labels.labels[item]]
                                              : 1;
    losses[item] = labels.Counts(item) ? -x[labels.At(item)] * item_weights[item] : 0;
  }
};

// Writes only at the labels.
template <class T>
struct LikelihoodLossGrad {
  HardLabels labels;
  const T* weights;
  const T* divisor;  // one value; may be null
  const T* dloss;
  int64_t dloss_step;  // 0 if the losses were added up
  T* dx;

  OARLOCK_HD void operator()(int64_t item) const {
    if (!labels.Counts(item)) return;
    const T grad =
        -dloss[item * dloss_step] * (weights != nullptr ? weights[labels.labels[item]] : 1);
    dx[labels.At(item)] = divisor != nullptr && *divisor != 0 ? grad / *divisor : grad;
  }
};

// The mean over the other classes of softplus(their score - the label's), and its gradient if
// `dloss` is given.
template <class T>
struct PairwiseRankingLoss {
  int64_t classes;
  const int64_t* labels;
  const T* x;
  const T* dloss;
  T* out;

  OARLOCK_HD T Share(int64_t row) const {
    return (dloss != nullptr ? dloss[row] : 1) / static_cast<T>(classes - 1);
  }
  OARLOCK_HD void Finish(int64_t row, T sum) const {
    dloss != nullptr ? out[row * classes + labels[row]] = -sum : out[row] = sum;
  }
  OARLOCK_HD void operator()(int64_t row) const {
    const int64_t hit = row * classes + labels[row];
    const T share = Share(row);
    T sum = 0;
    for (int64_t i = row * classes; i < (row + 1) * classes; ++i) {
      if (i == hit) continue;
      sum += dloss != nullptr ? out[i] = share * scalar::Sigmoid(x[i] - x[hit])
                              : share * scalar::Softplus(x[i] - x[hit]);
    }
    Finish(row, sum);
  }
};

// out = kept * x + spread * prior, where a null prior is 1.
template <class T>
struct SmoothLabels {
  int64_t width;
  T kept, spread;
  const T* x;
  const T* prior;
  T* out;

  OARLOCK_HD void operator()(int64_t row, int64_t j) const {
    out[row * width + j] = kept * x[row * width + j] + spread * (prior != nullptr ? prior[j] : 1);
  }
};

}  // namespace oarlock
