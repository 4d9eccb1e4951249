#include "kernels/check/finite_body.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/math/gemm_parts.h"
#include "kernels/math/integer_product.h"
#include "kernels/sparse/group_bodies.h"
#include "kernels/sparse/id_range.h"
#include "kernels/sparse/table_bodies.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<CountNotFinite>();
  b.Add<StartProduct, float, double>();
  b.Add<IntegerProduct, int32_t, int64_t>();
  b.Add<NumberIds>();
  b.Add<MarkRuns>();
  b.Add<RecordRuns>();
  b.Add<AddGroupsToRows, float, double, int32_t, int64_t>();
  b.Add<FindIdOutside>();
  b.Add<PoolTableColumns, float, double>();
  b.Add<ListGradientSources, float, double>();
  b.Add<SumGradientSources, float, double>();
}

}  // namespace oarlock
