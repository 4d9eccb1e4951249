#include "kernels/simd/cell.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/cell.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

#include "kernels/sequence/cell_passes.inc"

void StepCells(const CellStep<float>& given, int64_t count) {
  const CellStep<float> step = given;  // a copy, which the stores cannot change
  for (int64_t sequence = step.begin; sequence < step.begin + count; ++sequence) {
    for (const Chunk at : Chunks{step.cell.size})
      CellPass<Lanes>(step.cell.kind, step.backward, step, sequence, at);
  }
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(StepCells);
void RunCellStepOnLanes(const CellStep<float>& step, int64_t count) {
  HWY_DYNAMIC_DISPATCH(StepCells)(step, count);
}

}  // namespace oarlock
#endif
