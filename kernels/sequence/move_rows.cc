#include "kernels/sequence/move_rows.h"

#include <cstring>
#include <numeric>

namespace oarlock {
namespace {

// Rows so short that a copy of known size is one instruction.
template <int64_t kBytes>
void MoveElements(RowMoves moves, const void* from, void* to) {
  static constexpr char kZeros[kBytes] = {};
  ParallelFor(moves.count, 2, [&](int64_t begin, int64_t end) {
    // Copies, which stores cannot alias.
    const RowMoves own = moves;
    const auto* source = static_cast<const char*>(from);
    auto* target = static_cast<char*>(to);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = own.From(i);
      std::memcpy(target + own.To(i) * kBytes, row >= 0 ? source + row * kBytes : kZeros, kBytes);
    }
  });
}

}  // namespace

void MoveRows(Context& context, const RowMoves& moves, int64_t row_bytes, const void* from,
              void* to) {
  const auto by_words = [&]<class Word>(Word) {
    const int64_t width = row_bytes / int64_t{sizeof(Word)};
    context.ForEach(
        moves.count * width,
        MoveRowWords<Word>{width, moves, static_cast<const Word*>(from), static_cast<Word*>(to)});
  };
  if (row_bytes == 0) return;
  if (!context.on_host())
    return (row_bytes | moves.fill_bytes) % 4 == 0 ? by_words(uint32_t{}) : by_words(uint8_t{});
  if (moves.fill == nullptr && row_bytes == 4) return MoveElements<4>(moves, from, to);
  if (moves.fill == nullptr && row_bytes == 8) return MoveElements<8>(moves, from, to);
  ParallelFor(moves.count, 8 + row_bytes / 8, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      char* target = static_cast<char*>(to) + moves.To(i) * row_bytes;
      const int64_t first = moves.From(i);
      if (first >= 0) {
        int64_t run = 1;
        while (i + 1 < end && moves.From(i + 1) == first + run &&
               moves.To(i + 1) == moves.To(i) + 1)
          ++run, ++i;
        std::memcpy(target, static_cast<const char*>(from) + first * row_bytes, run * row_bytes);
      } else if (moves.fill == nullptr) {
        std::memset(target, 0, row_bytes);
      } else {
        std::memcpy(target, moves.fill, moves.fill_bytes);
        for (int64_t done = moves.fill_bytes; done < row_bytes; done *= 2) {
          std::memcpy(target + done, target, std::min(done, row_bytes - done));
        }
      }
    }
  });
}

IdGroups InvertSources(Context& context, const std::vector<int64_t>& sources, int64_t rows) {
  // Filling each group moves its start to the start of the next, hence the shift by two.
  std::vector<int64_t> offsets(rows + 2);
  for (const int64_t row : sources) {
    if (row >= 0) ++offsets[row + 2];
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<int64_t> members(offsets.back());
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    if (sources[i] >= 0) members[offsets[sources[i] + 1]++] = i;
  }
  return {rows, nullptr, context.Upload(offsets), context.Upload(members)};
}

}  // namespace oarlock
