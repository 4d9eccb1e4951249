// What a deep-learning library does for the kernels: cuDNN on a GPU, oneDNN on the CPU. All data is
// float32, in the memory of the library's place.
#pragma once

#include <cstdint>

#include "framework/base/dims.h"
#include "framework/base/portable.h"

namespace oarlock {

class Buffer;

// A batch of images, stored NCHW or NHWC.
struct Images {
  int64_t n = 0;
  int64_t c = 0;
  int64_t h = 0;
  int64_t w = 0;
  bool channels_last = false;

  struct Position {
    int64_t n, c, y, x;
  };

  OARLOCK_HD int64_t numel() const { return n * c * h * w; }
  OARLOCK_HD int64_t Index(int64_t image, int64_t channel, int64_t y, int64_t x) const {
    return channels_last ? ((image * h + y) * w + x) * c + channel
                         : ((image * c + channel) * h + y) * w + x;
  }
  OARLOCK_HD Position At(int64_t i) const {
    if (channels_last) return {i / (c * w * h), i % c, i / (c * w) % h, i / c % w};
    return {i / (w * h * c), i / (w * h) % c, i / w % h, i % w};
  }
};

// How a window slides along one axis.
struct Slide {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  // padding
  int64_t after = 0;

  OARLOCK_HD int64_t extent() const { return (size - 1) * dilation + 1; }
};

// The filter is [out.c, in.c / groups, y.size, x.size].
struct ConvShape {
  Images in;
  Images out;
  Slide y;
  Slide x;
  int64_t groups = 1;

  OARLOCK_HD int64_t filter_width() const { return in.c / groups * y.size * x.size; }
};

struct PoolShape {
  Images in;
  Images out;
  Slide y;
  Slide x;
  bool max = true;
  bool exclusive = true;  // an average leaves the padding out of its count
  bool adaptive = false;  // windows divide the input evenly, and y and x are not used
};

// Batch normalisation of `x` by channel: y = (x - mean) / sqrt(variance + epsilon) * scale + bias.
template <class T>
struct NormArgs {
  Images shape;
  T epsilon;
  const T* x;
  const T* scale;
  const T* bias;
};

// A filter, and the buffer that holds it, on which a packed copy can be kept.
struct Weights {
  const float* data;
  const Buffer* owner;
};

class Dnn {
 public:
  virtual ~Dnn() = default;

  virtual void Conv(const ConvShape& shape, const float* x, Weights filter, float* y) = 0;
  virtual void ConvDataGrad(const ConvShape& shape, Weights filter, const float* dy, float* dx) = 0;
  virtual void ConvFilterGrad(const ConvShape& shape, const float* x, const float* dy,
                              float* dfilter) = 0;

  // Not adaptive.
  virtual void Pool(const PoolShape& shape, const float* x, float* y) = 0;
  virtual void PoolGrad(const PoolShape& shape, const float* x, const float* y, const float* dy,
                        float* dx) = 0;

  virtual void Softmax(AxisView shape, const float* x, float* y) = 0;
  virtual void SoftmaxGrad(AxisView shape, const float* y, const float* dy, float* dx) = 0;

  virtual void Normalize(const NormArgs<float>& args, const float* mean, const float* variance,
                         float* y) = 0;
  // Uses the batch's own statistics, and gives its mean and 1 / sqrt(variance + epsilon).
  virtual void NormalizeBatch(const NormArgs<float>& args, float* mean, float* inverse_deviation,
                              float* y) = 0;
  virtual void NormalizeBatchGrad(const NormArgs<float>& args, const float* mean,
                                  const float* inverse_deviation, const float* dy, float* dx,
                                  float* dscale, float* dbias) = 0;
};

}  // namespace oarlock
