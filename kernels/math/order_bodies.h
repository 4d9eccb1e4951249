#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "framework/base/dims.h"
#include "framework/base/half.h"

namespace oarlock {

// An integer that ascends in the wanted order.
template <class T>
OARLOCK_HD int64_t OrderKey(T value, bool descending, bool nan_first) {
  int64_t key = 0;
  if constexpr (std::is_integral_v<T>) {
    key = value;
  } else {
    if (std::isnan(value)) return nan_first ? INT64_MIN : INT64_MAX;
    const auto bits = BitCast<int64_t>(static_cast<double>(value) + 0.0);  // -0 becomes 0
    key = bits < 0 ? bits ^ INT64_MAX : bits;
  }
  return descending ? ~key : key;
}

struct Ranked {
  int64_t key;
  int64_t position;

  OARLOCK_HD bool operator<(const Ranked& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

// Where position j of a line is, in a tensor that has `size` positions in each.
OARLOCK_HD inline int64_t InLine(int64_t line, int64_t j, int64_t size, int64_t inner) {
  return inner == 1 ? line * size + j : (line / inner * size + j) * inner + line % inner;
}

template <class T>
struct FindFirstRanked {
  using Value = Ranked;
  AxisView view;
  const T* x;
  int64_t* positions;
  bool descending;
  bool nan_first;

  OARLOCK_HD Value Identity() const { return {INT64_MAX, INT64_MAX}; }
  OARLOCK_HD Value Combine(Value a, Value b) const { return b < a ? b : a; }
  OARLOCK_HD int64_t Length(int64_t) const { return view.size; }
  OARLOCK_HD Value Load(int64_t line, int64_t j) const {
    return {OrderKey(x[InLine(line, j, view.size, view.inner)], descending, nan_first), j};
  }
  OARLOCK_HD void Store(int64_t line, Value first) const { positions[line] = first.position; }
};

// A device sorts all values by key, and then, stably, by line. An item is line * size + position.
template <class T>
struct ListOrderKeys {
  int64_t width;  // the size of a line
  int64_t inner;
  const T* x;
  int64_t* keys;
  int64_t* items;
  bool descending;

  OARLOCK_HD void operator()(int64_t line, int64_t j) const {
    keys[line * width + j] = OrderKey(x[InLine(line, j, width, inner)], descending, descending);
    items[line * width + j] = line * width + j;
  }
};

struct ListLinesOfItems {
  int64_t size;
  const int64_t* items;
  int64_t* lines;

  OARLOCK_HD void operator()(int64_t i) const { lines[i] = items[i] / size; }
};

struct TakeFirstItems {
  int64_t width;  // how many of each line
  AxisView view;
  const int64_t* items;
  int64_t* positions;

  OARLOCK_HD void operator()(int64_t line, int64_t j) const {
    positions[InLine(line, j, width, view.inner)] = items[line * view.size + j] - line * view.size;
  }
};

}  // namespace oarlock
