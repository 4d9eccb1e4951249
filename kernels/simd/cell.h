#pragma once

#include "kernels/sequence/cell.h"

namespace oarlock {

// A recurrent step of `count` sequences on vectors, on the calling thread.
void RunCellStepOnLanes(const CellStep<float>& step, int64_t count);

}  // namespace oarlock
