#include "kernels/nn/softmax.h"

#include "kernels/math/fold.h"
#include "kernels/nn/find_dnn.h"
#include "kernels/nn/softmax_bodies.h"

namespace oarlock {
namespace {

Dnn* DnnFor(Context& context, const Lines& lines, bool log) {
  const bool suits = !log && lines.size >= kLongSoftmax && lines.count() * lines.size <= INT32_MAX;
  return suits ? FindDnn(context) : nullptr;
}

// oneDNN turns NaN into a number, and lets a probability reach 0.
bool HasNarrowRange(Context& host, const float* x, int64_t count) {
  float largest = 0;
  float smallest = 0;
  FoldAll(host, Fold::kMax, x, count, &largest);
  FoldAll(host, Fold::kMin, x, count, &smallest);
  return smallest - largest >= kLowestLogit;
}

template <class T>
void Forward(Context& context, const Lines& lines, bool log, const T* x, T* y) {
  if (lines.count() * lines.size == 0) return;
  if constexpr (std::is_same_v<T, float>) {
    Dnn* dnn = DnnFor(context, lines, log);
    if (dnn != nullptr &&
        (!context.on_host() || HasNarrowRange(context, x, lines.count() * lines.size))) {
      return dnn->Softmax(lines, x, y);
    }
    if (context.on_host()) return SoftmaxSimd(lines, log, x, y);
  }
  T* largest = context.Scratch<T>(lines.count());
  T* weight = context.Scratch<T>(lines.count());
  context.Reduce(lines.count(), lines.size, LineMax<T>{lines, x, largest});
  context.Reduce(lines.count(), lines.size, LineWeight<T>{{}, lines, x, largest, weight});
  context.ForEach(lines.count() * lines.size, SoftmaxShares<T>{lines, log, x, largest, weight, y},
                  20);
}

template <class T>
void Backward(Context& context, const Lines& lines, bool log, const T* y, const T* dy, T* dx) {
  if (lines.count() * lines.size == 0 || dx == nullptr) return;
  if constexpr (std::is_same_v<T, float>) {
    if (Dnn* dnn = DnnFor(context, lines, log)) return dnn->SoftmaxGrad(lines, y, dy, dx);
    if (context.on_host()) return SoftmaxGradSimd(lines, log, y, dy, dx);
  }
  T* totals = context.Scratch<T>(lines.count());
  context.Reduce(lines.count(), lines.size, SoftmaxGradTotal<T>{{}, lines, log, y, dy, totals});
  context.ForEach(lines.count() * lines.size, SoftmaxSharesGrad<T>{lines, log, y, dy, totals, dx},
                  10);
}

}  // namespace

template <class T>
void Softmax(Context& context, AxisView shape, const T* x, T* y) {
  Forward(context, {shape}, false, x, y);
}
template <class T>
void SoftmaxGrad(Context& context, AxisView shape, const T* y, const T* dy, T* dx) {
  Backward(context, {shape}, false, y, dy, dx);
}
template <class T>
void LogSoftmax(Context& context, AxisView shape, const T* x, T* y) {
  Forward(context, {shape}, true, x, y);
}
template <class T>
void LogSoftmaxGrad(Context& context, AxisView shape, const T* y, const T* dy, T* dx) {
  Backward(context, {shape}, true, y, dy, dx);
}

template void Softmax(Context&, AxisView, const float*, float*);
template void Softmax(Context&, AxisView, const double*, double*);
template void SoftmaxGrad(Context&, AxisView, const float*, const float*, float*);
template void SoftmaxGrad(Context&, AxisView, const double*, const double*, double*);
template void LogSoftmax(Context&, AxisView, const float*, float*);
template void LogSoftmax(Context&, AxisView, const double*, double*);
template void LogSoftmaxGrad(Context&, AxisView, const float*, const float*, float*);
template void LogSoftmaxGrad(Context&, AxisView, const double*, const double*, double*);

}  // namespace oarlock
