#include "kernels/check/finite.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/finite.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {

bool FiniteFloats(const float* values, int64_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> d;
  const int64_t lanes = hn::Lanes(d);
  // x - x is zero, or NaN.
  auto bits = hn::Zero(d);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes)
    bits = hn::Or(bits, hn::Sub(hn::LoadU(d, values + i), hn::LoadU(d, values + i)));
  const auto last = hn::LoadN(d, values + i, count - i);
  return hn::AllFalse(d, hn::IsNaN(hn::Or(bits, hn::Sub(last, last))));
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(FiniteFloats);
bool FloatsAreFinite(const float* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(FiniteFloats)(values, count);
}

}  // namespace oarlock
#endif
