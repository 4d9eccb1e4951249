#include "kernels/sim/memory.h"

#include <absl/cleanup/cleanup.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "framework/base/error.h"

namespace oarlock::sim {
namespace {

constexpr size_t kGuard = 256;
constexpr size_t kHugePage = size_t{2} << 20;

// Read as a float it is NaN, yet it differs from poison that a kernel copies over it.
constexpr auto kPattern = [] {
  std::array<uint32_t, kGuard / 4> words{};
  words.fill(0xFFFABAD5);
  return words;
}();

size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Four sizes to an octave, so that freed blocks find new users.
size_t Footprint(size_t bytes) {
  return RoundUp(bytes + 2 * kGuard, std::max(kGuard, std::bit_floor(bytes) / 4));
}

}  // namespace

void Block::Poison() const {
  memset(data, 0xFF, bytes);
  DrawGuards();
}

void Block::DrawGuards() const {
  memcpy(data - kGuard, kPattern.data(), kGuard);
  memcpy(data + bytes, kPattern.data(), kGuard);
}

bool Block::GuardsIntact() const {
  return memcmp(data - kGuard, kPattern.data(), kGuard) == 0 &&
         memcmp(data + bytes, kPattern.data(), kGuard) == 0;
}

Memory& Memory::Get() {
  static auto* const memory = new Memory;
  return *memory;
}

Memory::Memory() : capacity_(RoundUp(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), kHugePage)) {
  void* range =
      mmap(nullptr, capacity_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Require(range != MAP_FAILED, "cannot reserve addresses for the simulated device");
  // Opening and closing cost time for each page in use.
  madvise(range, capacity_, MADV_HUGEPAGE);
  base_ = static_cast<std::byte*>(range);
}

Block Memory::Take(size_t bytes) {
  const std::scoped_lock lock(books_);
  const size_t footprint = Footprint(std::min(bytes, capacity_));
  std::vector<std::byte*>& spare = free_[footprint];
  if (spare.empty()) {
    Require(footprint <= capacity_ - used_, "cannot allocate ", bytes,
            " bytes: the simulated device is out of memory");
    spare.push_back(base_ + used_ + kGuard);
    used_ += footprint;
  }
  const Block block{spare.back(), bytes};
  spare.pop_back();
  live_[block.data] = block;
  return block;
}

void Memory::Retire(Block block) {
  const std::scoped_lock lock(books_);
  live_.erase(block.data);
}

void Memory::Recycle(Block block) {
  const std::scoped_lock lock(books_);
  free_[Footprint(block.bytes)].push_back(block.data);
}

std::optional<Block> Memory::Find(const void* address) {
  const std::scoped_lock lock(books_);
  const auto after = live_.upper_bound(address);
  if (after == live_.begin()) return std::nullopt;
  const Block block = std::prev(after)->second;
  if (address > block.data + block.bytes) return std::nullopt;
  return block;
}

bool Memory::Contains(const void* address) const {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(base_) < capacity_;
}

void Memory::WhileOpen(FunctionRef<void()> work) {
  const std::scoped_lock lock(open_);
  Require(mprotect(base_, capacity_, PROT_READ | PROT_WRITE) == 0,
          "cannot open the memory of the simulated device");
  const absl::Cleanup close = [&] { mprotect(base_, capacity_, PROT_NONE); };
  work();
}

}  // namespace oarlock::sim
