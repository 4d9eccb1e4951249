// Numbers ids from 0 in order of first appearance, on one thread of the host.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "framework/device/context.h"

namespace oarlock {

class IdNumbering {
 public:
  IdNumbering() = default;
  // Takes scratch memory for up to `most` ids, which must be fewer than 2^32.
  IdNumbering(Context& context, int64_t most)
      : ids_(context.Scratch<int64_t>(most + 1)),
        table_(context.Scratch<uint32_t>(TableSize(most))) {}

  // Call it on the thread that does the work, with a bound that may be tighter.
  void Clear(int64_t most) {
    mask_ = TableSize(most) - 1;
    shift_ = std::countl_zero(mask_);
    std::fill_n(table_, mask_ + 1, 0);
  }

  // Which of `shards` numberings an id belongs to, where threads share the work.
  static uint64_t ShardOf(int64_t id, uint64_t shards) {
    return (Hash(id) >> 8 & 0xffffff) * shards >> 24;
  }

  void Prefetch(int64_t id) const { __builtin_prefetch(table_ + (Hash(id) >> shift_)); }

  // Whether an id is new cannot be predicted, so nothing branches on it. An empty entry names place
  // 0, which is given the id being sought.
  uint32_t Number(int64_t id) {
    ids_[0] = id;
    uint64_t at = Hash(id) >> shift_;
    while (ids_[table_[at]] != id) [[unlikely]] {
      at = (at + 1) & mask_;
    }
    const uint32_t fresh = table_[at] == 0 ? 1 : 0;
    count_ += fresh;
    const uint32_t place = table_[at] + fresh * count_;
    table_[at] = place;
    ids_[place] = id;
    return place - 1;
  }

  int64_t count() const { return count_; }
  const int64_t* ids() const { return ids_ + 1; }

 private:
  static uint64_t Hash(uint64_t id) {
    id *= 0x9e3779b97f4a7c15;
    return (id ^ id >> 32) * 0xd6e8feb86659fd93;
  }
  static int64_t TableSize(int64_t count) {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * count + 2));
  }

  int64_t* ids_ = nullptr;
  uint32_t* table_ = nullptr;
  uint64_t mask_ = 0;
  int shift_ = 0;
  uint32_t count_ = 0;
};

}  // namespace oarlock
