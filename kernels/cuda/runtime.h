// What all code that calls the CUDA runtime needs. It is inline, since a plug-in has its own copy
// of the runtime, with its own last error.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <utility>

#include "framework/base/error.h"
#include "framework/device/device.h"

namespace oarlock::cuda {

static inline void Check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  Fail("CUDA failed in ", what, ": ", cudaGetErrorString(status));
}

static inline void CheckLaunch(const char* kernel) { Check(cudaGetLastError(), kernel); }

// Also makes the stream's GPU the current one of this thread.
inline cudaStream_t StreamOf(Device& device) {
  return static_cast<cudaStream_t>(device.native_stream());
}

// Owns a handle of one of NVIDIA's libraries, and converts to it.
template <class Handle, auto kDestroy>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Owned() {
    if (handle_ != nullptr) kDestroy(handle_);
  }

  // For the function that creates it.
  Handle* address() { return &handle_; }
  operator Handle() const { return handle_; }  // NOLINT(google-explicit-constructor)

 private:
  Handle handle_ = nullptr;
};

// Device memory for the work that is queued while this lives.
class Temporary {
 public:
  Temporary(Device& device, size_t bytes)
      : device_(device), bytes_(bytes), data_(bytes > 0 ? device.Allocate(bytes) : nullptr) {}
  ~Temporary() {
    if (data_ != nullptr) device_.Free(data_, bytes_);
  }
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;

  void* data() const { return data_; }

 private:
  Device& device_;
  size_t bytes_;
  void* data_;
};

}  // namespace oarlock::cuda
