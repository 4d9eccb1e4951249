#include "kernels/cuda/launch.cuh"
#include "kernels/sparse/cvm.h"
#include "kernels/sparse/data_norm.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<CvmColumns, float, double>();
  b.Add<CvmLogs, float, double>();
  b.Add<CvmColumnsGrad, float, double>();
  b.Add<DataNormMoments, float, double>();
  b.Add<DataNormRows, float, double>();
  b.Add<DataNormRowsGrad, float, double>();
  b.Add<DataNormBandSums, float, double>();
  b.Add<DataNormIncrements, float, double>();
}

}  // namespace oarlock
