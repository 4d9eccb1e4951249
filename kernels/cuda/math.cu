#include "kernels/cuda/launch.cuh"
#include "kernels/math/activation_bodies.h"
#include "kernels/math/binary_bodies.h"
#include "kernels/math/dropout.h"
#include "kernels/math/fold_bodies.h"
#include "kernels/math/order_bodies.h"
#include "kernels/math/predicates.h"
#include "kernels/math/random.h"
#include "kernels/math/scan.h"
#include "kernels/tensor/walk_body.h"

namespace oarlock {
namespace {

template <class... T>
void AddForNumbers(const cuda::BodyList& b) {
  (b.Add<ApplyActivation<T>, WalkBody<BinaryItem<T>>, WalkBody<CompareItem<T>>, FoldBlocks<T>,
         RunningSum<T>, FindFirstRanked<T>, ListOrderKeys<T>>(),
   ...);
}

template <class... T>
void AddForFloats(const cuda::BodyList& b) {
  (b.Add<ApplyActivationGrad<T>, ClassifyNumbers<T>, DrawUniform<T>, DrawSigned<T>,
         DrawBernoulli<T>, ScaleKept<T>>(),
   ...);
}

}  // namespace

OARLOCK_CUDA_BODIES(b) {
  AddForNumbers<float, double, int32_t, int64_t>(b);
  AddForFloats<float, double>(b);
  b.Add<FoldBlocks<bool>, WalkBody<LogicItem>, DrawIntegers<int64_t>, DrawKeepMask,
        ListLinesOfItems, TakeFirstItems>();
}

}  // namespace oarlock
