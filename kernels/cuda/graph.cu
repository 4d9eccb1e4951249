#include "kernels/cuda/launch.cuh"
#include "kernels/graph/neighbors.h"
#include "kernels/graph/walks.h"

namespace oarlock {

OARLOCK_CUDA_BODIES(b) {
  b.Add<TakeWalks>();
  b.Add<MarkWindowPairs>();
  b.Add<WriteWindowPairs>();
  b.Add<MarkFirstNodes>();
  b.Add<NumberNodes>();
  b.Add<CountNodeEdges>();
  b.Add<DrawNeighbors>();
}

}  // namespace oarlock
