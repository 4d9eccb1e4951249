#include "kernels/cuda/launch.cuh"
#include "kernels/loss/cross_entropy.h"
#include "kernels/loss/pairs.h"
#include "kernels/loss/pointwise.h"
#include "kernels/loss/probability_range.h"
#include "kernels/loss/sampled.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<PointLosses, float, double>();
  b.Add<CountLabels, float, double>();
  b.Add<TotalLoss, float, double>();
  b.Add<FindNonProbability, float, double>();
  b.Add<HardCrossEntropy, float, double>();
  b.Add<HardCrossEntropyGrad, float, double>();
  b.Add<SoftCrossEntropy, float, double>();
  b.Add<SoftCrossEntropyGrad, float, double>();
  b.Add<DropIgnored, float, double>();
  b.Add<LikelihoodLoss, float, double>();
  b.Add<LikelihoodLossGrad, float, double>();
  b.Add<PairwiseRankingLoss, float, double>();
  b.Add<SmoothLabels, float, double>();
  b.Add<PairLossValue, float, double>();
  b.Add<PairLossSlope, float, double>();
  b.Add<RowGap, float, double>();
  b.Add<RowGapGrad, float, double>();
  b.Add<RowCosine, float, double>();
  b.Add<RowCosineGrad, float, double>();
  b.Add<PickedLogits, float, double>();
  b.Add<RunBody<PickedInputGrad<float>>, RunBody<PickedInputGrad<double>>>();
  b.Add<RunBody<PickedWeightGrad<float>>, RunBody<PickedWeightGrad<double>>>();
  b.Add<NoiseContrastLoss, float, double>();
  b.Add<NoiseContrastGrad, float, double>();
  b.Add<TreePathLoss, float, double>();
  b.Add<TreePathGrad, float, double>();
}

}  // namespace oarlock
