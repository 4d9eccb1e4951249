// Marks code that compiles for both the CPU and CUDA.
#pragma once

#ifdef __CUDACC__
#define OARLOCK_HD __host__ __device__
#else
#define OARLOCK_HD
#endif

// Before a loop whose turns do not depend on one another, so that GCC may vectorise it.
#if defined(__clang__) || defined(__CUDACC__)
#define OARLOCK_INDEPENDENT
#else
#define OARLOCK_INDEPENDENT _Pragma("GCC ivdep")
#endif
