// The memory of the simulated device: one range of addresses that all its streams share. Touching
// it faults, except inside WhileOpen. Each block lies between two guard bands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "framework/base/function_ref.h"

namespace oarlock::sim {

// Unless the compiler can clear a body's padding, what is left there may look like an address.
#if __has_builtin(__builtin_clear_padding)
inline constexpr bool kSeesHostPointers = true;
#else
inline constexpr bool kSeesHostPointers = false;
#endif

// Its methods touch the memory, and so need it open.
struct Block {
  std::byte* data;
  size_t bytes;

  // Sets every bit, which reads as NaN or -1, and draws the guard bands.
  void Poison() const;
  bool GuardsIntact() const;
  void DrawGuards() const;
};

class Memory {
 public:
  static Memory& Get();

  // These only keep the books. A block is live from Take to Retire, and reused after Recycle.
  Block Take(size_t bytes);
  void Retire(Block block);
  void Recycle(Block block);
  // The live block that `address` is in, or at the end of.
  std::optional<Block> Find(const void* address);

  bool Contains(const void* address) const;
  // One thread at a time.
  void WhileOpen(FunctionRef<void()> work);

 private:
  Memory();

  size_t capacity_;
  std::byte* base_;
  std::mutex open_;
  std::mutex books_;
  size_t used_ = 0;
  std::map<const void*, Block> live_;
  std::map<size_t, std::vector<std::byte*>> free_;  // by Footprint
};

}  // namespace oarlock::sim
