// The portable parts of normalisation. Sums are kept in double, since a group may be very long.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/nn/normalize.h"

namespace oarlock {

struct TwoSums {
  double first = 0;
  double second = 0;
  OARLOCK_HD TwoSums operator+(const TwoSums& other) const {
    return {first + other.first, second + other.second};
  }
};

template <class T>
OARLOCK_HD T ValueOr(const T* values, int64_t i, int absent) {
  return values != nullptr ? values[i] : static_cast<T>(absent);
}

// A normalisation whose moments are known.
template <class T>
struct Standardized : Normalization<T> {
  Moments<const T> moments;

  OARLOCK_HD T Inverse(int64_t group) const {
    if (moments.inverse_deviation != nullptr) return moments.inverse_deviation[group];
    return moments.variance != nullptr ? 1 / std::sqrt(moments.variance[group] + this->epsilon) : 1;
  }
  OARLOCK_HD T At(int64_t i, int64_t group) const {
    return (this->x[i] - ValueOr(moments.mean, group, 0)) * Inverse(group);
  }
};

template <class T>
OARLOCK_HD void StoreMoments(const Moments<T>& moments, int64_t group, double mean, double variance,
                             double epsilon) {
  moments.mean[group] = static_cast<T>(mean);
  if (moments.variance != nullptr) moments.variance[group] = static_cast<T>(variance);
  if (moments.inverse_deviation != nullptr)
    moments.inverse_deviation[group] = static_cast<T>(1 / std::sqrt(variance + epsilon));
}

// Values count from the group's first, so that a large mean does not swamp the variance.
template <class T>
struct GroupMoments : Summing<TwoSums> {
  Normalization<T> norm;
  Moments<T> moments;

  OARLOCK_HD double Get(int64_t group, int64_t j) const {
    return norm.x[norm.groups.At(group, j).index];
  }
  OARLOCK_HD int64_t Length(int64_t) const { return norm.groups.length(); }
  OARLOCK_HD TwoSums Load(int64_t group, int64_t j) const {
    const double value = Get(group, j) - Get(group, 0);
    return {value, value * value};
  }
  OARLOCK_HD void Store(int64_t group, TwoSums total) const {
    const auto length = static_cast<double>(Length(group));
    if (length == 0) return StoreMoments(moments, group, 0, 0, norm.epsilon);
    const double shift = total.first / length;
    const double variance = total.second / length - shift * shift;
    StoreMoments(moments, group, Get(group, 0) + shift, variance < 0 ? 0 : variance, norm.epsilon);
  }
};

// Images as a matrix whose rows are planes or, with channels last, pixels.
struct ChannelMatrix {
  int64_t width;

  static ChannelMatrix Of(const Images& images) {
    return {images.channels_last ? images.c : images.h * images.w};
  }
  OARLOCK_HD static int64_t Image(const NormGroups& groups, int64_t row) {
    return row / (groups.images.channels_last ? groups.area() : groups.images.c);
  }
  OARLOCK_HD static int64_t Channel(const NormGroups& groups, int64_t row, int64_t column) {
    return groups.images.channels_last ? column : row % groups.images.c;
  }
};

template <class T>
struct ApplyNorm : ChannelMatrix {
  Standardized<T> norm;
  T* y;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t channel = Channel(norm.groups, row, column);
    const int64_t i = row * width + column;
    y[i] = norm.At(i, norm.groups.GroupOf(Image(norm.groups, row), channel)) *
               ValueOr(norm.scale, channel, 1) +
           ValueOr(norm.bias, channel, 0);
  }
};

template <class T>
struct NormParameterGrads : Summing<TwoSums> {
  Standardized<T> norm;
  const T* dy;
  NormGrads<T> grads;

  OARLOCK_HD int64_t Length(int64_t) const { return norm.groups.images.n * norm.groups.area(); }
  OARLOCK_HD TwoSums Load(int64_t channel, int64_t j) const {
    const int64_t i = NormGroups{norm.groups.images}.At(channel, j).index;
    if (grads.scale == nullptr) return {dy[i], 0};
    return {dy[i], dy[i] * norm.At(i, norm.groups.GroupOf(j / norm.groups.area(), channel))};
  }
  OARLOCK_HD void Store(int64_t channel, TwoSums total) const {
    if (grads.bias != nullptr) grads.bias[channel] = static_cast<T>(total.first);
    if (grads.scale != nullptr) grads.scale[channel] = static_cast<T>(total.second);
  }
};

// What flows back through a group's mean, and through its variance.
template <class T>
struct NormMomentGrads : Summing<TwoSums> {
  Standardized<T> norm;
  const T* dy;
  T* through;  // [groups, 2]

  OARLOCK_HD int64_t Length(int64_t) const { return norm.groups.length(); }
  OARLOCK_HD TwoSums Load(int64_t group, int64_t j) const {
    const NormGroups::Member at = norm.groups.At(group, j);
    const T grad = dy[at.index] * ValueOr(norm.scale, at.channel, 1);
    return {grad, grad * norm.At(at.index, group)};
  }
  OARLOCK_HD void Store(int64_t group, TwoSums total) const {
    through[2 * group] = static_cast<T>(total.first / static_cast<double>(Length(group)));
    through[2 * group + 1] = static_cast<T>(total.second / static_cast<double>(Length(group)));
  }
};

template <class T>
struct ApplyNormGrad : ChannelMatrix {
  Standardized<T> norm;
  const T* dy;
  const T* through;  // null if the moments do not depend on x
  T* dx;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t channel = Channel(norm.groups, row, column);
    const int64_t group = norm.groups.GroupOf(Image(norm.groups, row), channel);
    const int64_t i = row * width + column;
    T grad = dy[i] * ValueOr(norm.scale, channel, 1);
    if (through != nullptr) grad -= through[2 * group] + norm.At(i, group) * through[2 * group + 1];
    dx[i] = grad * norm.Inverse(group);
  }
};

// Moves the running statistics of batch_norm towards those of a batch.
template <class T>
struct TrackMoments {
  T momentum;
  Moments<T> batch;
  T* mean;      // may be null
  T* variance;  // may be null

  OARLOCK_HD void operator()(int64_t channel) const {
    if (mean != nullptr)
      mean[channel] = mean[channel] * momentum + batch.mean[channel] * (1 - momentum);
    if (variance != nullptr)
      variance[channel] = variance[channel] * momentum + batch.variance[channel] * (1 - momentum);
  }
};

// For the libraries, which give only the inverse deviation.
struct VarianceFromInverse {
  float epsilon;
  const float* inverse_deviation;
  float* variance;

  OARLOCK_HD void operator()(int64_t group) const {
    const double inverse = inverse_deviation[group];
    const double value = 1 / (inverse * inverse) - epsilon;
    variance[group] = value < 0 ? 0 : static_cast<float>(value);
  }
};

// On the CPU's vector units, for groups within an image that are contiguous.
void NormalizeSimd(const Normalization<float>& norm, Moments<float> moments, float* y);
void NormalizeGradSimd(const Standardized<float>& norm, const float* dy, NormGrads<float> grads);

}  // namespace oarlock
