#include "kernels/cuda/launch.cuh"
#include "kernels/metric/auc.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<CountScores, float, double>();
  b.Add<SlideRing>();
  b.Add<SlideQueue>();
  b.Add<CountBatch>();
  b.Add<RocArea>();
}

}  // namespace oarlock
