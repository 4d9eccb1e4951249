// Copies between a matrix and matrices that each hold some of its columns.
#pragma once

#include <cstdint>
#include <span>

#include "framework/device/context.h"

namespace oarlock {

// All in elements.
struct ColumnPiece {
  void* data;  // may be null in a split, which then skips it
  int64_t width;
  int64_t stride;     // between its own rows
  int64_t start = 0;  // its first column in the whole, which MoveColumns fills in
};

enum class Joining : int64_t { kJoin, kSplit };

// The pieces, which the host lists, lie side by side and make up the whole.
void MoveColumns(Context& context, Joining direction, int64_t element_bytes, int64_t rows,
                 std::span<ColumnPiece> pieces, void* whole);

// One launch serves all pieces.
template <class T>
struct MoveColumnsBody {
  int64_t width;
  Joining direction;
  const ColumnPiece* pieces;
  int64_t count;
  T* whole;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    int64_t low = 0;
    for (int64_t high = count; high - low > 1;) {
      const int64_t middle = (low + high) / 2;
      (pieces[middle].start <= column ? low : high) = middle;
    }
    const ColumnPiece& piece = pieces[low];
    if (piece.data == nullptr) return;
    T& part = static_cast<T*>(piece.data)[row * piece.stride + column - piece.start];
    if (direction == Joining::kJoin) {
      whole[row * width + column] = part;
    } else {
      part = whole[row * width + column];
    }
  }
};

}  // namespace oarlock
