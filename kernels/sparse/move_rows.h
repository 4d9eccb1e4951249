// Copies rows of any element type in an order that the host has worked out.
#pragma once

#include <span>

#include "framework/device/context.h"

namespace oarlock {

template <class Word>
struct MoveRowWords {
  int64_t width;
  const int64_t* rows;
  bool gathers;
  const Word* from;
  Word* to;

  OARLOCK_HD void operator()(int64_t i, int64_t column) const {
    to[(gathers ? i : rows[i]) * width + column] = from[(gathers ? rows[i] : i) * width + column];
  }
};

// to[i] = from[rows[i]] if it gathers, else to[rows[i]] = from[i]. `rows` is on the host.
inline void MoveRows(Context& context, bool gathers, std::span<const int64_t> rows,
                     int64_t row_bytes, const void* from, void* to) {
  const int64_t* order = context.on_host() ? rows.data() : context.Upload(rows);
  const auto move = [&]<class Word>(Word) {
    const int64_t width = row_bytes / int64_t{sizeof(Word)};
    context.ForEach(std::ssize(rows) * width,
                    MoveRowWords<Word>{width, order, gathers, static_cast<const Word*>(from),
                                       static_cast<Word*>(to)},
                    1);
  };
  const bool aligned =
      (row_bytes | reinterpret_cast<intptr_t>(from) | reinterpret_cast<intptr_t>(to)) % 4 == 0;
  aligned ? move(uint32_t{}) : move(uint8_t{});
}

}  // namespace oarlock
