#include "kernels/cuda/launch.cuh"
#include "kernels/sequence/pool.h"
#include "kernels/sequence/segments.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<MarkSegments>();
  b.Add<PoolSequences, float, double>();
  b.Add<PoolSequencesGrad, float, double>();
}

}  // namespace oarlock
