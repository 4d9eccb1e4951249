#include "kernels/cuda/launch.cuh"
#include "kernels/optimizer/update_bodies.h"
#include "kernels/sparse/merge_rows.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<UpdateElements, float, double>();
  b.Add<UpdateRowElements, float, double>();
  b.Add<AdvanceBetaPowers, float, double>();
  b.Add<TrustedRate, float, double>();
  b.Add<NumberGroups>();
  b.Add<MergeGroupRows, float, double, int32_t, int64_t>();
  b.Add<AddTensorPair, float, double, int32_t, int64_t>();
}

}  // namespace oarlock
