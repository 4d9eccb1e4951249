#include "kernels/cuda/launch.cuh"
#include "kernels/nn/conv_bodies.h"
#include "kernels/nn/normalize_bodies.h"
#include "kernels/nn/pool2d.h"
#include "kernels/nn/softmax_bodies.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<LineMax, float, double>();
  b.Add<LineWeight, float, double>();
  b.Add<SoftmaxShares, float, double>();
  b.Add<SoftmaxGradTotal, float, double>();
  b.Add<SoftmaxSharesGrad, float, double>();

  b.Add<UnfoldPatches, float, double>();
  b.Add<FoldPatches, float, double>();
  b.Add<Depthwise, float, double>();
  b.Add<DepthwiseDataGrad, float, double>();
  b.Add<DepthwiseFilterGrad, float, double>();

  b.Add<PoolImages, float, double>();
  b.Add<PoolImagesGrad, float, double>();

  b.Add<GroupMoments, float, double>();
  b.Add<ApplyNorm, float, double>();
  b.Add<NormParameterGrads, float, double>();
  b.Add<NormMomentGrads, float, double>();
  b.Add<ApplyNormGrad, float, double>();
  b.Add<TrackMoments, float, double>();
  b.Add<VarianceFromInverse>();
}

}  // namespace oarlock
