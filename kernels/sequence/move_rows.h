// Rearranges whole rows by lists that the host works out from LoD offsets.
#pragma once

#include <cstdint>
#include <vector>

#include "framework/device/context.h"
#include "kernels/sparse/merge_rows.h"

namespace oarlock {

// Move i copies row from_rows[i] to row to_rows[i]. A null list stands for i itself.
struct RowMoves {
  int64_t count = 0;
  const int64_t* from_rows = nullptr;  // a negative one gives `fill`, repeated, or else zeros
  const int64_t* to_rows = nullptr;
  const void* fill = nullptr;
  int64_t fill_bytes = 0;

  OARLOCK_HD int64_t From(int64_t i) const { return from_rows != nullptr ? from_rows[i] : i; }
  OARLOCK_HD int64_t To(int64_t i) const { return to_rows != nullptr ? to_rows[i] : i; }
};

template <class Word>
struct MoveRowWords {
  int64_t width;
  RowMoves moves;
  const Word* from;
  Word* to;

  OARLOCK_HD void operator()(int64_t i, int64_t column) const {
    const auto* fill = static_cast<const Word*>(moves.fill);
    const int64_t row = moves.From(i);
    to[moves.To(i) * width + column] = row >= 0 ? from[row * width + column]
                                       : fill != nullptr
                                           ? fill[column % (moves.fill_bytes / sizeof(Word))]
                                           : 0;
  }
};

void MoveRows(Context& context, const RowMoves& moves, int64_t row_bytes, const void* from,
              void* to);

// Group r lists the positions in `sources` that hold r, for each r in [0, rows). It has no ids.
IdGroups InvertSources(Context& context, const std::vector<int64_t>& sources, int64_t rows);

}  // namespace oarlock
