// Where memory lives, and who hands it out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace oarlock {

class Device;

// Memory from an allocator is aligned to 64 bytes.
class Allocator {
 public:
  virtual ~Allocator() = default;
  virtual void* Allocate(size_t bytes) = 0;
  virtual void Free(void* data, size_t bytes) noexcept = 0;
};

// Replaces the allocator of CPU memory, for tests; nullptr restores it. Returns the one before.
Allocator* SetHostAllocator(Allocator* allocator);

struct Place {
  enum Kind : uint8_t { kCpu, kPinned, kCuda };

  Kind kind = kCpu;
  Device* device = nullptr;  // null for the CPU, and in plans that are only explained

  static Place Pinned(Device& device) { return {kPinned, &device}; }
  // The device's own memory, or the CPU's for nullptr.
  static Place Of(Device* device) { return {device != nullptr ? kCuda : kCpu, device}; }

  bool on_host() const { return kind != kCuda; }
  Allocator& allocator() const;
};

std::string ToString(Place place);

}  // namespace oarlock
