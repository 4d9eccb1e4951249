// Device::ExclusiveScan and Device::SortPairs, by CUB.
#pragma once

#include <cstdint>

#include "framework/device/device.h"

namespace oarlock::cuda {

void ExclusiveScan(Device& device, int64_t* values, int64_t count);
void SortPairs(Device& device, int64_t* keys, int64_t* values, int64_t count);

}  // namespace oarlock::cuda
