// 2-D convolution and its two gradients, for float and double, on any tier and in either layout.
// A transposed convolution is the data gradient.
#pragma once

#include <string_view>

#include "framework/device/context.h"
#include "framework/device/dnn.h"
#include "kernels/math/packed.h"

namespace oarlock {

// Why oneDNN or cuDNN cannot do this; empty if it can. If that shows only at run time, the plain
// kernel of the same place steps in.
std::string_view WhyNot(Library library, const ConvShape& shape);

// `owner` holds the filter, and may be null.
template <class T>
void Conv(Context& context, const ConvShape& shape, const T* x, const T* filter,
          const Buffer* owner, T* y);
template <class T>
void ConvDataGrad(Context& context, const ConvShape& shape, const T* filter, const Buffer* owner,
                  const T* dy, T* dx);
template <class T>
void ConvFilterGrad(Context& context, const ConvShape& shape, const T* x, const T* dy, T* dfilter);

// Conv or, if `transposed`, ConvDataGrad; then the epilogue, whose columns are the channels.
template <class T>
void ConvLayer(Context& context, const ConvShape& shape, bool transposed, const T* x,
               const T* filter, const Buffer* owner, const Epilogue<T>& epilogue, T* y);

}  // namespace oarlock
