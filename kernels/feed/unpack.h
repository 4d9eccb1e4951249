// Spreads one packed batch over its slots' tensors, which lie in one block of memory.
#pragma once

#include <cstdint>

#include "framework/base/portable.h"

namespace oarlock {

// One slot of a packed batch. Places are in words of four bytes.
struct PackedSlot {
  int64_t first;  // of its words in the tensors; the next slot's may lie past their end
  int64_t words;
  int64_t from;     // in the packed batch
  int64_t widened;  // 1 if it holds int64 values as their low words
};

// An item for each word of the tensors. The packed batch begins with its table of slots.
struct UnpackSlots {
  const PackedSlot* table;
  int64_t slots;
  uint32_t* tensors;

  OARLOCK_HD void operator()(int64_t word) const {
    int64_t low = 0;
    for (int64_t high = slots; high - low > 1;) {
      const int64_t middle = (low + high) / 2;
      (table[middle].first <= word ? low : high) = middle;
    }
    const PackedSlot slot = table[low];
    const int64_t i = word - slot.first;
    const uint32_t* packed = reinterpret_cast<const uint32_t*>(table) + slot.from;
    tensors[word] = i >= slot.words || (i & slot.widened) != 0 ? 0 : packed[i >> slot.widened];
  }
};

}  // namespace oarlock
