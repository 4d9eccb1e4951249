#pragma once

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

// Everything that op_harness.h lists, on the CPU and the simulated device.
void CheckRow(const OpRow& row);
// The cuDNN and plain CUDA tiers against the plain CPU kernel.
void CheckRowOnGpu(const OpRow& row);

// Wrong inputs for the op and its gradient ops (wrong_inputs.h). Returns how many were tried.
int64_t SweepRow(const OpRow& row);

}  // namespace oarlock::harness
