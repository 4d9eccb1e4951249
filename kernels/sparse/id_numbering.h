// Numbers ids from 0 in order of first appearance, on one thread of the host.
#pragma once

#include <algorithm>
#include <cstdint>

#include "framework/device/context.h"

namespace oarlock {

class IdNumbering {
 public:
  IdNumbering() = default;
  // Takes scratch memory for up to `most` ids, which must be fewer than 2^31.
  IdNumbering(Context& context, int64_t most)
      : ids_(context.Scratch<int64_t>(most + 1)),
        table_(context.Scratch<uint32_t>(TableSize(most))) {}

  // Call it on the thread that does the work, with a bound that may be tighter.
  void Clear(int64_t most) {
    size_ = TableSize(most);
    std::fill_n(table_, size_, 0);
  }

  static uint32_t Hash(uint64_t id) {
    id *= 0x9e3779b97f4a7c15;
    return (id ^ id >> 32) * 0xd6e8feb86659fd93 >> 32;
  }
  // Which of `shards` numberings a hash belongs to, where threads share the work.
  static uint32_t ShardOf(uint32_t hash, uint32_t shards) {
    return (hash & kShardMask) * shards >> kShardBits;
  }
  static constexpr int kShardBits = 10;
  static constexpr uint32_t kShardMask = (1U << kShardBits) - 1;

  void Prefetch(uint32_t hash) const { __builtin_prefetch(table_ + (hash * size_ >> 32)); }

  // Whether an id is new cannot be predicted, so nothing branches on it. An empty entry names place
  // 0, which is given the id being sought.
  uint32_t Number(int64_t id, uint32_t hash) {
    ids_[0] = id;
    uint64_t at = hash * size_ >> 32;
    while (ids_[table_[at]] != id) [[unlikely]] {
      at = at + 1 < size_ ? at + 1 : 0;
    }
    const uint32_t fresh = table_[at] == 0 ? 1 : 0;
    count_ += fresh;
    const uint32_t place = table_[at] + fresh * count_;
    table_[at] = place;
    ids_[place] = id;
    return place - 1;
  }
  uint32_t Number(int64_t id) { return Number(id, Hash(id)); }

  int64_t count() const { return count_; }
  const int64_t* ids() const { return ids_ + 1; }

 private:
  // Collisions cost less than a table that leaves L2.
  static int64_t TableSize(int64_t count) {
    return std::max(count + count / 2 + 1, std::min<int64_t>(4 * count, 1 << 16));
  }

  int64_t* ids_ = nullptr;
  uint32_t* table_ = nullptr;
  uint64_t size_ = 0;
  uint32_t count_ = 0;
};

}  // namespace oarlock
