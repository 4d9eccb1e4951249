// Losses that score each row against a few rows of a large weight matrix. `ids` is [rows, picks].
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/device/body.h"
#include "kernels/math/scalar.h"
#include "kernels/tensor/runs.h"

namespace oarlock {

template <class T>
struct PickedLogits : Summing<T> {
  int64_t picks, columns;
  const int64_t* ids;
  const T* x;
  const T* weight;
  const T* bias;  // may be null
  T* logits;

  OARLOCK_HD int64_t Length(int64_t) const { return columns; }
  OARLOCK_HD T Load(int64_t i, int64_t j) const {
    return x[i / picks * columns + j] * weight[ids[i] * columns + j];
  }
  OARLOCK_HD void Store(int64_t i, T dot) const {
    logits[i] = dot + (bias != nullptr ? bias[ids[i]] : 0);
  }
};

template <class T>
struct PickedInputGrad {
  int64_t width, picks;
  const int64_t* ids;
  const T* weight;
  const T* dlogits;
  T* dx;

  OARLOCK_HD void Run(int64_t row, int64_t first, int64_t last) const {
    T* to = dx + row * width;
    for (int64_t i = first; i < last; ++i) to[i] = 0;
    for (int64_t pick = row * picks; pick < (row + 1) * picks; ++pick) {
      const T grad = dlogits[pick];
      OARLOCK_INDEPENDENT
      for (int64_t i = first; i < last; ++i) to[i] += grad * weight[ids[pick] * width + i];
    }
  }
};

// A row for each pick.
template <class T>
struct PickedWeightGrad {
  int64_t width, picks;
  const T* x;
  const T* dlogits;
  T* rows;

  OARLOCK_HD void Run(int64_t row, int64_t first, int64_t last) const {
    const T grad = dlogits[row];
    const T* from = x + row / picks * width;
    OARLOCK_INDEPENDENT
    for (int64_t i = first; i < last; ++i) rows[row * width + i] = grad * from[i];
  }
};

// The first `truths` picks of a row are its labels. `noise` is how often sampling is expected to
// give each pick.
template <class T>
struct NoiseContrast {
  int64_t picks, truths;
  const T* noise;
  const T* row_weights;  // may be null

  OARLOCK_HD T Weight(int64_t row) const { return row_weights != nullptr ? row_weights[row] : 1; }
};

// Turns `scores` from logits into their sigmoids.
template <class T>
struct NoiseContrastLoss {
  NoiseContrast<T> contrast;
  T* scores;
  T* losses;

  OARLOCK_HD void operator()(int64_t row) const {
    T sum = 0;
    for (int64_t j = 0, i = row * contrast.picks; j < contrast.picks; ++j, ++i) {
      scores[i] = scalar::Sigmoid(scores[i]);
      sum += std::log1p(j < contrast.truths ? contrast.noise[i] / scores[i]
                                            : scores[i] / contrast.noise[i]);
    }
    losses[row] = contrast.Weight(row) * sum;
  }
};

template <class T>
struct NoiseContrastGrad {
  int64_t width;  // the picks
  NoiseContrast<T> contrast;
  const T* scores;
  const T* dloss;
  T* dlogits;

  OARLOCK_HD void operator()(int64_t row, int64_t j) const {
    const T score = scores[row * width + j];
    const T noise = contrast.noise[row * width + j];
    dlogits[row * width + j] = dloss[row] * contrast.Weight(row) *
                               (j < contrast.truths ? -noise : score) * (1 - score) /
                               (score + noise);
  }
};

// A turn is 0 or 1 at each node on a row's path, and -1 past its end. Turns `scores` from logits
// into their softplus.
template <class T>
struct TreePathLoss {
  int64_t picks;
  const int8_t* turns;
  T* scores;
  T* losses;

  OARLOCK_HD void operator()(int64_t row) const {
    T sum = 0;
    for (int64_t i = row * picks; i < (row + 1) * picks; ++i) {
      const T logit = turns[i] < 0 ? 0 : scalar::Clamp<T>(scores[i], -40, 40);
      scores[i] = scalar::Softplus(logit);
      sum += scores[i] - (turns[i] > 0 ? logit : 0);
    }
    losses[row] = sum;
  }
};

template <class T>
struct TreePathGrad {
  int64_t width;  // the picks
  const int8_t* turns;
  const T* scores;
  const T* dloss;
  T* dlogits;

  OARLOCK_HD void operator()(int64_t row, int64_t j) const {
    const int64_t i = row * width + j;
    dlogits[i] =
        turns[i] < 0 ? 0 : dloss[row] * (-std::expm1(-scores[i]) - static_cast<T>(turns[i]));
  }
};

}  // namespace oarlock
