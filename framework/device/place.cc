#include "framework/device/place.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "framework/base/error.h"
#include "framework/device/device.h"

namespace oarlock {
namespace {

// Large blocks go on huge pages: look-ups in a big table otherwise spend their time in the TLB.
class SystemAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes) override {
    // The kernel may promise more than it has, and kill the process when the pages are touched.
    static const size_t kPhysical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    Require(bytes <= kPhysical, "cannot allocate ", bytes, " bytes: this machine has ", kPhysical);
    const bool huge = bytes >= kHugePage / 2;
    const size_t alignment = huge ? kHugePage : 64;
    const size_t rounded = (bytes + alignment - 1) / alignment * alignment;
    void* data = nullptr;
    Require(posix_memalign(&data, alignment, huge ? rounded : bytes) == 0, "cannot allocate ",
            bytes, " bytes: out of memory");
    if (huge) madvise(data, rounded, MADV_HUGEPAGE);
    return data;
  }
  void Free(void* data, size_t) noexcept override { free(data); }

 private:
  static constexpr size_t kHugePage = size_t{2} << 20;
};

std::atomic<Allocator*> replacement = nullptr;

}  // namespace

Allocator* SetHostAllocator(Allocator* allocator) { return replacement.exchange(allocator); }

Allocator& Place::allocator() const {
  if (kind == kCpu) {
    static auto* const system = new SystemAllocator;
    Allocator* other = replacement;
    return other != nullptr ? *other : *system;
  }
  Require(device != nullptr, "no device is open");
  return kind == kPinned ? device->pinned() : *device;
}

std::string ToString(Place place) {
  if (place.kind == Place::kCpu) return "cpu";
  if (place.kind == Place::kPinned) return "pinned";
  return place.device != nullptr ? place.device->name() : "cuda";
}

}  // namespace oarlock
