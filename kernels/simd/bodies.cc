#include "kernels/simd/bodies.h"

#include "kernels/math/dropout.h"
#include "kernels/math/random.h"
#include "kernels/sparse/data_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/bodies.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

template <class Body>
HWY_FLATTEN void RunWidely(const Body& body, int64_t begin, int64_t end) {
  RunOnHost<Body>(&body, begin, end);
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

template <class Body>
void ForEachOnLanes(Context& context, int64_t count, const Body& body, int64_t cost) {
  if (!context.on_host()) return context.ForEach(count, body, cost);
  ParallelFor(count, cost, [&](int64_t begin, int64_t end) {
    HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(RunWidely<Body>)(body, begin, end);
  });
}

#define OARLOCK_INSTANTIATE(Body)                                               \
  template void ForEachOnLanes(Context&, int64_t, const Body<float>&, int64_t); \
  template void ForEachOnLanes(Context&, int64_t, const Body<double>&, int64_t)
OARLOCK_INSTANTIATE(DrawUniform);
OARLOCK_INSTANTIATE(DrawSigned);
OARLOCK_INSTANTIATE(DrawBernoulli);
OARLOCK_INSTANTIATE(ScaleKept);
OARLOCK_INSTANTIATE(DataNormRows);
OARLOCK_INSTANTIATE(DataNormRowsGrad);
OARLOCK_INSTANTIATE(DataNormBandSums);
template void ForEachOnLanes(Context&, int64_t, const DrawKeepMask&, int64_t);

}  // namespace oarlock
#endif
