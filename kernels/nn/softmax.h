// Softmax and its logarithm along one axis, for float and double, on any tier.
#pragma once

#include "framework/base/dims.h"
#include "framework/device/context.h"

namespace oarlock {

// `y` may be `x`. As in Paddle, a logit counts as at most 64 below the largest (but not on cuDNN),
// so that no probability is 0.
template <class T>
void Softmax(Context& context, AxisView shape, const T* x, T* y);
template <class T>
void SoftmaxGrad(Context& context, AxisView shape, const T* y, const T* dy, T* dx);

template <class T>
void LogSoftmax(Context& context, AxisView shape, const T* x, T* y);
template <class T>
void LogSoftmaxGrad(Context& context, AxisView shape, const T* y, const T* dy, T* dx);

// oneDNN and cuDNN are left the axes that are at least this long. Short ones leave their lanes
// idle.
inline constexpr int64_t kLongSoftmax = 256;

}  // namespace oarlock
