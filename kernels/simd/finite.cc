#include "kernels/check/finite.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/finite.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {

bool AllBelow(const float* values, int64_t count, float limit) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> d;
  const int64_t lanes = hn::Lanes(d);
  // Magnitudes are ordered as their bits are, with NaN above all.
  const hn::RebindToSigned<decltype(d)> bits;
  auto most =
      hn::BitCast(bits, hn::Abs(hn::LoadN(d, values + count - count % lanes, count % lanes)));
  for (int64_t i = 0; i + lanes <= count; i += lanes)
    most = hn::Max(most, hn::BitCast(bits, hn::Abs(hn::LoadU(d, values + i))));
  return hn::AllTrue(bits, hn::Lt(most, hn::BitCast(bits, hn::Set(d, limit))));
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(AllBelow);
bool FloatsAreBelow(const float* values, int64_t count, float limit) {
  return HWY_DYNAMIC_DISPATCH(AllBelow)(values, count, limit);
}

}  // namespace oarlock
#endif
