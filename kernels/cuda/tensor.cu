#include "kernels/cuda/launch.cuh"
#include "kernels/tensor/cast.h"
#include "kernels/tensor/fill.h"
#include "kernels/tensor/join.h"
#include "kernels/tensor/patterns.h"
#include "kernels/tensor/row_ids.h"
#include "kernels/tensor/strided_copy.h"
#include "kernels/tensor/walk_body.h"

namespace oarlock {
namespace {

template <class... T>
void AddForSizes(const cuda::BodyList& b) {
  (b.Add<FillBody<T>, WalkBody<CopyItem<T>>, MoveColumnsBody<T>, KeepTriangle<T>, ChooseElements<T>,
         CopyRowsWithId<T>, MarkHotColumns<T>>(),
   ...);
}

}  // namespace

OARLOCK_CUDA_BODIES(b) {
  AddForSizes<uint8_t, uint16_t, uint32_t, uint64_t>(b);
  b.Add<CountFrom, double, int64_t>();
  b.Add<CastBody, RowsOfSharedIndices, ElementsOfOwnIndices, RowsOfCoordinates, CoordinatesOfRows,
        LastOfGroups, ListTruePositions, IndexInShard>();
}

}  // namespace oarlock
