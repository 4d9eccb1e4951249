#include "kernels/cuda/launch.cuh"
#include "kernels/sequence/cell.h"
#include "kernels/sequence/layer_dropout.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<RunCellStep, float, double>();
  b.Add<DrawLayerMask>();
  b.Add<ApplyLayerMask, float, double>();
}

}  // namespace oarlock
