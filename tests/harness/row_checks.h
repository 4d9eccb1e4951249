#pragma once

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

// Everything that op_harness.h lists, on the CPU and the simulated device.
void CheckRow(const OpRow& row);
// The cuDNN and plain CUDA tiers against the plain CPU kernel.
void CheckRowOnGpu(const OpRow& row);

}  // namespace oarlock::harness
