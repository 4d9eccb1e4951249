// The only file that includes CUB, which is slow to compile.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "kernels/cuda/runtime.h"
#include "kernels/cuda/scan_sort.h"

namespace oarlock::cuda {
namespace {

// Given no workspace, a CUB algorithm only says how much it needs.
template <class Algorithm>
void WithWorkspace(Device& device, const char* what, const Algorithm& run) {
  size_t bytes = 0;
  Check(run(nullptr, bytes), what);
  const Temporary workspace(device, bytes + 1);
  Check(run(workspace.data(), bytes), what);
}

}  // namespace

void ExclusiveScan(Device& device, int64_t* values, int64_t count) {
  WithWorkspace(device, "a scan", [&](void* workspace, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(workspace, bytes, values, values, count, StreamOf(device));
  });
}

void SortPairs(Device& device, int64_t* keys, int64_t* values, int64_t count) {
  const size_t size = count * sizeof(int64_t);
  const Temporary other_keys(device, size);
  const Temporary other_values(device, size);
  cub::DoubleBuffer<int64_t> both_keys(keys, static_cast<int64_t*>(other_keys.data()));
  cub::DoubleBuffer<int64_t> both_values(values, static_cast<int64_t*>(other_values.data()));
  WithWorkspace(device, "a sort", [&](void* workspace, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(workspace, bytes, both_keys, both_values, count, 0, 64,
                                           StreamOf(device));
  });
  device.Copy(keys, both_keys.Current(), size);
  device.Copy(values, both_values.Current(), size);
}

}  // namespace oarlock::cuda
