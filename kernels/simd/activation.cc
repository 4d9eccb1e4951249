#include "kernels/simd/activation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/activation.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

using V = Lanes;

#include "kernels/math/activation_terms.inc"

#define OARLOCK_ACTIVATION(Name, name, which, value, gradient)                              \
  void Map##Name(const Activation& f, const float* from, float* to, int64_t n) {            \
    [[maybe_unused]] const V a = f.a, b = f.b, c = f.c;                                     \
    for (const Chunk at : Chunks{n}) {                                                      \
      const V x = at.Load(from);                                                            \
      at.Store(to, value);                                                                  \
    }                                                                                       \
  }                                                                                         \
  void MapGrad##Name(const Activation& f, const float* saved, const float* from, float* to, \
                     int64_t n) {                                                           \
    [[maybe_unused]] const V a = f.a, b = f.b, c = f.c;                                     \
    for (const Chunk at : Chunks{n}) {                                                      \
      [[maybe_unused]] const V x = at.Load(saved), y = x, dy = at.Load(from);               \
      at.Store(to, gradient);                                                               \
    }                                                                                       \
  }
#include "kernels/math/activation_table.inc"

void MapActivation(const Activation& f, const float* x, float* y, int64_t n) {
  static constexpr decltype(&MapRelu) kMaps[] = {
#define OARLOCK_ACTIVATION(Name, ...) Map##Name,
#include "kernels/math/activation_table.inc"
  };
  kMaps[f.kind](f, x, y, n);
}

void MapActivationGrad(const Activation& f, const float* saved, const float* dy, float* dx,
                       int64_t n) {
  static constexpr decltype(&MapGradRelu) kMaps[] = {
#define OARLOCK_ACTIVATION(Name, ...) MapGrad##Name,
#include "kernels/math/activation_table.inc"
  };
  kMaps[f.kind](f, saved, dy, dx, n);
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(MapActivation);
HWY_EXPORT(MapActivationGrad);

void simd::Activate(const Activation& activation, const float* x, float* y, int64_t n) {
  HWY_DYNAMIC_DISPATCH(MapActivation)(activation, x, y, n);
}

void simd::ActivateGrad(const Activation& activation, const float* saved, const float* dy,
                        float* dx, int64_t n) {
  HWY_DYNAMIC_DISPATCH(MapActivationGrad)(activation, saved, dy, dx, n);
}

}  // namespace oarlock
#endif
