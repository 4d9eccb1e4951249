#include "decay.h"
#include "kernels/cuda/launch.cuh"
OARLOCK_CUDA_BODIES(b) { b.Add<Decay, float, double>(); }
