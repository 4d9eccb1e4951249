#include "kernels/cuda/launch.cuh"
#include "kernels/feed/unpack.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) { b.Add<UnpackSlots>(); }

}  // namespace oarlock
