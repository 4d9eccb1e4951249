#pragma once

#include "framework/device/place.h"

namespace oarlock::harness {

// While it lives, host memory starts with every bit set and lies between two guard bands. A band
// that was written fails the test when its block is freed.
class GuardedMemory {
 public:
  GuardedMemory();
  ~GuardedMemory();
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;

 private:
  Allocator* before_;
};

}  // namespace oarlock::harness
