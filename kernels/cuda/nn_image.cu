#include "kernels/cuda/launch.cuh"
#include "kernels/nn/boxes.h"
#include "kernels/nn/channelwise.h"
#include "kernels/nn/pad.h"
#include "kernels/nn/position_encoding.h"
#include "kernels/nn/resize.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<FindBlends, Readers>();
  b.Add<RunBody<ResizeImages<float>>, RunBody<ResizeImages<double>>,
        RunBody<ResizeImages<uint8_t>>>();
  b.Add<RunBody<GatherResized<float>>, RunBody<GatherResized<double>>>();

  b.Add<PadAxis, float, double, int32_t, int64_t>();
  b.Add<PadAxisGrad, float, double>();

  b.Add<SlopeBelowZero<float, true>, SlopeBelowZero<float, false>>();
  b.Add<SlopeBelowZero<double, true>, SlopeBelowZero<double, false>>();
  b.Add<SlopeGradTerms, float, double>();
  b.Add<MaxoutGrad, float, double>();
  b.Add<RunBody<SumNearChannels<float>>, RunBody<SumNearChannels<double>>>();
  b.Add<RootPlusEpsilon, float, double>();
  b.Add<LengthGradTerms, float, double>();
  b.Add<DivideByLength, float, double>();
  b.Add<PositionWaves, float, double>();
  b.Add<RunBody<AddPositionWaves<float>>, RunBody<AddPositionWaves<double>>>();

  b.Add<PriorBoxes, float, double>();
  b.Add<CodeBoxes, float, double>();
  b.Add<YoloBoxes, float, double>();
}

}  // namespace oarlock
