// Checks indices before a kernel uses them. The fast pass only finds the first bad position.
#pragma once

#include <cstdint>
#include <optional>

#include "framework/device/context.h"

namespace oarlock {

struct IdRange {
  int64_t low = 0;
  int64_t high = 0;    // one past the last
  int64_t also = low;  // one more value that is allowed, such as ignore_index

  OARLOCK_HD bool Holds(int64_t id) const {
    return (id >= low && id < high) || (id == also && also != low);
  }
};

struct FindIdOutside {
  using Value = int64_t;
  IdRange range;
  const int64_t* ids;
  int64_t count;
  int64_t* first;

  OARLOCK_HD Value Identity() const { return count; }
  OARLOCK_HD Value Combine(Value a, Value b) const { return a < b ? a : b; }
  OARLOCK_HD int64_t Length(int64_t) const { return count; }
  OARLOCK_HD Value Load(int64_t, int64_t i) const { return range.Holds(ids[i]) ? count : i; }
  OARLOCK_HD void Store(int64_t, Value position) const { *first = position; }
};

// On a device this waits.
inline std::optional<int64_t> FirstIdOutside(Context& context, const int64_t* ids, int64_t count,
                                             IdRange range) {
  if (count == 0) return std::nullopt;
  auto* first = context.Scratch<int64_t>(1);
  context.Reduce(1, count, FindIdOutside{range, ids, count, first});
  const int64_t position = context.Download(first);
  return position < count ? std::optional(position) : std::nullopt;
}

}  // namespace oarlock
