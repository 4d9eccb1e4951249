// Batch, layer, group and instance normalisation differ only in which values share a mean and a
// variance. Each is y = (x - mean) / sqrt(variance + epsilon) * scale + bias, with a scale and a
// bias for each channel. For float and double, on any tier.
#pragma once

#include <cstdint>

#include "framework/device/context.h"
#include "framework/device/dnn.h"

namespace oarlock {

// The sets of values that are normalised together.
struct NormGroups {
  struct Member {
    int64_t index, channel;
  };

  Images images;
  // Neighbouring channels of one image that form a group. With 0, a group is one channel of the
  // batch.
  int64_t channels = 0;

  OARLOCK_HD int64_t area() const { return images.h * images.w; }
  OARLOCK_HD int64_t count() const {
    return channels == 0 ? images.c : images.n * (images.c / channels);
  }
  OARLOCK_HD int64_t length() const { return (channels == 0 ? images.n : channels) * area(); }
  OARLOCK_HD int64_t GroupOf(int64_t image, int64_t channel) const {
    return channels == 0 ? channel : (image * images.c + channel) / channels;
  }
  OARLOCK_HD Member At(int64_t group, int64_t j) const {
    if (channels == 0) return {images.Index(j / area(), group, 0, j % area()), group};
    const int64_t plane = group * channels + j / area();
    return {images.Index(plane / images.c, plane % images.c, 0, j % area()), plane % images.c};
  }
};

// A null scale is 1, and a null bias 0.
template <class T>
struct Normalization {
  NormGroups groups;
  T epsilon;
  const T* x;
  const T* scale;
  const T* bias;
};

// For each group. Any but `mean` may be null, where it is not wanted.
template <class T>
struct Moments {
  T* mean;
  T* variance;
  T* inverse_deviation;  // 1 / sqrt(variance + epsilon)
};

// Any may be null.
template <class T>
struct NormGrads {
  T* x;
  T* scale;
  T* bias;
};

// With the moments of x itself, which it also gives.
template <class T>
void Normalize(Context& context, const Normalization<T>& norm, Moments<T> moments, T* y);
// Takes the variance only if the inverse deviation is null.
template <class T>
void NormalizeGrad(Context& context, const Normalization<T>& norm, Moments<const T> moments,
                   const T* dy, NormGrads<T> grads);

// With moments that do not depend on x. Null ones leave x as it is, to be scaled and shifted.
template <class T>
void NormalizeWith(Context& context, const Normalization<T>& norm, const T* mean, const T* variance,
                   T* y);
template <class T>
void NormalizeWithGrad(Context& context, const Normalization<T>& norm, const T* mean,
                       const T* variance, const T* dy, NormGrads<T> grads);

}  // namespace oarlock
