#include "kernels/math/activation.h"

#include <algorithm>
#include <limits>

#include "kernels/math/activation_bodies.h"
#include "kernels/simd/activation.h"

namespace oarlock {
namespace {

struct Entry {
  std::string_view name;
  Activation::Saved saved;
};

constexpr Entry kEntries[] = {
#define OARLOCK_ACTIVATION(Name, name, saved, ...) {name, Activation::saved},
#include "kernels/math/activation_table.inc"
};

constexpr double kLargest = std::numeric_limits<float>::max();
constexpr Activation kDefaults[] = {{Activation::kScale, 1},
                                    {Activation::kClip, -kLargest, kLargest},
                                    {Activation::kBrelu, 0, 24},
                                    {Activation::kRelu6, 6},
                                    {Activation::kLeakyRelu, 0.02},
                                    {Activation::kThresholdedRelu, 1},
                                    {Activation::kSoftRelu, 40},
                                    {Activation::kElu, 1},
                                    {Activation::kCelu, 1},
                                    {Activation::kSelu, 1.0507009873554805, 1.6732632423543772},
                                    {Activation::kSwish, 1},
                                    {Activation::kMish, 20},
                                    {Activation::kHardSigmoid, 0.2, 0.5},
                                    {Activation::kHardSwish, 6, 6, 3},
                                    {Activation::kHardShrink, 0.5},
                                    {Activation::kSoftShrink, 0.5},
                                    {Activation::kStanh, 0.67, 1.7159},
                                    {Activation::kSoftplus, 1, 20},
                                    {Activation::kPow, 1}};

constexpr int64_t kScalarCost = 16;

}  // namespace

Activation::Saved SavedFor(Activation activation) { return kEntries[activation.kind].saved; }

std::optional<Activation> FindActivation(std::string_view name) {
  if (name.empty() || name == "linear") return Activation();
  const auto* entry = std::ranges::find(kEntries, name, &Entry::name);
  if (entry == std::end(kEntries)) return std::nullopt;
  const auto kind = static_cast<Activation::Kind>(entry - kEntries);
  const auto* preset = std::ranges::find(kDefaults, kind, &Activation::kind);
  return preset != std::end(kDefaults) ? *preset : Activation{kind};
}

template <class T>
void Activate(Context& context, const Activation& activation, const T* x, T* y, int64_t n) {
  if (activation.kind == Activation::kIdentity) return context.Copy(y, x, n);
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host()) {
      return ParallelFor(n, 1, [&](int64_t begin, int64_t end) {
        simd::Activate(activation, x + begin, y + begin, end - begin);
      });
    }
  }
  context.ForEach(n, ApplyActivation<T>{activation, x, y}, kScalarCost);
}

template <class T>
void ActivateGrad(Context& context, const Activation& activation, const T* x, const T* y,
                  const T* dy, T* dx, int64_t n) {
  if (activation.kind == Activation::kIdentity) return context.Copy(dx, dy, n);
  const Activation::Saved which = SavedFor(activation);
  const T* saved = which == Activation::kX ? x : which == Activation::kY ? y : dy;
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host()) {
      return ParallelFor(n, 1, [&](int64_t begin, int64_t end) {
        simd::ActivateGrad(activation, saved + begin, dy + begin, dx + begin, end - begin);
      });
    }
  }
  context.ForEach(n, ApplyActivationGrad<T>{activation, saved, dy, dx}, kScalarCost);
}

template void Activate(Context&, const Activation&, const float*, float*, int64_t);
template void Activate(Context&, const Activation&, const double*, double*, int64_t);
template void Activate(Context&, const Activation&, const int32_t*, int32_t*, int64_t);
template void Activate(Context&, const Activation&, const int64_t*, int64_t*, int64_t);
template void ActivateGrad(Context&, const Activation&, const float*, const float*, const float*,
                           float*, int64_t);
template void ActivateGrad(Context&, const Activation&, const double*, const double*, const double*,
                           double*, int64_t);

}  // namespace oarlock
