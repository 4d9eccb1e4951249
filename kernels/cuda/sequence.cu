#include "kernels/cuda/launch.cuh"
#include "kernels/sequence/lookahead.h"
#include "kernels/sequence/move_rows.h"
#include "kernels/sequence/pool.h"
#include "kernels/sequence/segments.h"
#include "kernels/sequence/softmax.h"
#include "kernels/sequence/tokens.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<MarkSegments>();
  b.Add<PoolSequences, float, double>();
  b.Add<PoolSequencesGrad, float, double>();
  b.Add<MoveRowWords, uint8_t, uint32_t>();
  b.Add<RunBody<LookAhead<float>>, RunBody<LookAhead<double>>>();
  b.Add<RunBody<LookAheadFilterGrad<float>>, RunBody<LookAheadFilterGrad<double>>>();
  b.Add<LessLargestOfSequence, float, double>();
  b.Add<OverSumOfSequence, float, double>();
  b.Add<SoftmaxOfSequenceGrad, float, double>();
  b.Add<EnumerateWindows, int32_t, int64_t>();
  b.Add<MaskLengths>();
  b.Add<ScatterSequence, float, double>();
  b.Add<ScatterSequenceGrad, float, double>();
  b.Add<TraceBeams, int32_t, int64_t>();
}

}  // namespace oarlock
