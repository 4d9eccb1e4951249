#include "kernels/cuda/launch.cuh"
#include "kernels/metric/accuracy.h"
#include "kernels/metric/auc.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<CountScores, float, double>();
  b.Add<SlideRing>();
  b.Add<SlideQueue>();
  b.Add<CountBatch>();
  b.Add<RocArea>();
  b.Add<CountCorrect>();
}

}  // namespace oarlock
