#include "kernels/cuda/launch.cuh"
#include "kernels/loss/cross_entropy.h"
#include "kernels/loss/pointwise.h"
#include "kernels/loss/probability_range.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<PointLossValue, float, double>();
  b.Add<PointLossSlope, float, double>();
  b.Add<CountLabels, float, double>();
  b.Add<TotalLoss, float, double>();
  b.Add<FindNonProbability, float, double>();
  b.Add<HardCrossEntropy, float, double>();
  b.Add<HardCrossEntropyGrad, float, double>();
  b.Add<SoftCrossEntropy, float, double>();
  b.Add<SoftCrossEntropyGrad, float, double>();
}

}  // namespace oarlock
