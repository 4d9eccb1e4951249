#include "kernels/simd/cell.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/cell.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

#include "kernels/sequence/cell_passes.inc"

// Rows of neighbouring sequences lie far apart, which the processor's own prefetching misses.
HWY_INLINE void Prefetch(const float* array, int64_t blocks, int64_t size, int64_t row,
                         int64_t column) {
  if (array == nullptr) return;
  for (int64_t block = 0; block < blocks; ++block)
    __builtin_prefetch(array + (row * blocks + block) * size + column, 0, 2);
}

// With kUsual, the options have their defaults.
template <CellKind kKind, bool kBackward, bool kUsual>
HWY_FLATTEN void StepKind(const CellStep<float>& given, int64_t count) {
  CellStep<float> step = given;  // a copy, which the stores cannot change
  Cell<float>& cell = step.cell;
  if constexpr (kUsual) {
    cell.options = {.update_keeps = given.cell.options.update_keeps};
    cell.blocks = kKind == CellKind::kLstm ? 4 : 3;
  }
  for (int64_t sequence = step.begin; sequence < step.begin + count; ++sequence) {
    const int64_t next = std::clamp<int64_t>(
        step.Row(sequence) + (kBackward ? -step.stride : step.stride), 0, cell.rows - 1);
    const int64_t next_x = cell.RowOfX(next);
    for (const Chunk at : Chunks{cell.size}) {
      CellPass<Lanes>(kUsual ? kKind : cell.kind, kBackward, step, sequence, at);
      if (!kUsual || kKind == CellKind::kGruOutput) continue;
      Prefetch(kBackward ? cell.dx : cell.x, cell.blocks, cell.size, next_x, at.index);
      Prefetch(cell.gates, cell.blocks, cell.size, next, at.index);
      Prefetch(kBackward ? cell.dhidden : cell.hidden, 1, cell.size, next, at.index);
      Prefetch(cell.cell, 1, cell.size, kBackward ? next - step.stride : next, at.index);
    }
  }
}

template <bool kBackward>
void StepOneWay(const CellStep<float>& step, int64_t count) {
  const CellKind kind = step.cell.kind;
  if (step.cell.options == CellOptions{.update_keeps = step.cell.options.update_keeps}) {
    if (kind == CellKind::kLstm) return StepKind<CellKind::kLstm, kBackward, true>(step, count);
    if (kind == CellKind::kGruGates)
      return StepKind<CellKind::kGruGates, kBackward, true>(step, count);
    if (kind == CellKind::kGruOutput)
      return StepKind<CellKind::kGruOutput, kBackward, true>(step, count);
  }
  StepKind<CellKind::kPlain, kBackward, false>(step, count);
}

void StepCells(const CellStep<float>& step, int64_t count) {
  step.backward ? StepOneWay<true>(step, count) : StepOneWay<false>(step, count);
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
