#include "tests/harness/guarded_memory.h"

#include <gtest/gtest.h>
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "framework/base/error.h"

namespace oarlock::harness {
namespace {

class GuardedAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes) override {
    Require(bytes <= kMostBytes, "cannot allocate ", bytes, " bytes in a test");
    auto* block = static_cast<unsigned char*>(::operator new(bytes + 2 * kBand, kAlignment));
    memset(block, kGuard, bytes + 2 * kBand);
    memset(block + kBand, 0xff, bytes);
    ASAN_POISON_MEMORY_REGION(block, kBand);
    ASAN_POISON_MEMORY_REGION(block + kBand + bytes, kBand);
    return block + kBand;
  }

  void Free(void* data, size_t bytes) noexcept override {
    unsigned char* block = static_cast<unsigned char*>(data) - kBand;
    ASAN_UNPOISON_MEMORY_REGION(block, bytes + 2 * kBand);
    const auto intact = [](const unsigned char* band) {
      return std::cmp_equal(std::count(band, band + kBand, kGuard), kBand);
    };
    EXPECT_TRUE(intact(block)) << "memory before a block of " << bytes << " bytes was written";
    EXPECT_TRUE(intact(block + kBand + bytes))
        << "memory after a block of " << bytes << " bytes was written";
    ::operator delete(block, kAlignment);
  }

 private:
  static constexpr size_t kMostBytes = size_t{1} << 27;
  static constexpr size_t kBand = 256;
  static constexpr unsigned char kGuard = 0xfe;
  static constexpr std::align_val_t kAlignment{64};
};

Allocator* TheAllocator() {
  static auto* const allocator = new GuardedAllocator;  // blocks may outlive any GuardedMemory
  return allocator;
}

}  // namespace

GuardedMemory::GuardedMemory() : before_(SetHostAllocator(TheAllocator())) {}
GuardedMemory::~GuardedMemory() { SetHostAllocator(before_); }

}  // namespace oarlock::harness
