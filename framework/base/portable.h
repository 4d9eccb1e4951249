// Marks code that compiles for both the CPU and CUDA.
#pragma once

#ifdef __CUDACC__
#define OARLOCK_HD __host__ __device__
#else
#define OARLOCK_HD
#endif
