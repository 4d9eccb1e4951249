#include "kernels/tensor/join.h"

#include <algorithm>
#include <utility>

#include "kernels/tensor/elements.h"
#include "kernels/tensor/strided_copy.h"

namespace oarlock {
namespace {

// The rows of the whole that are in work at one time stay in the first cache.
constexpr int64_t kTileBytes = 16384;
// A row this long is worth sharing between threads.
constexpr int64_t kLongRowBytes = int64_t{1} << 20;

}  // namespace

void MoveColumns(Context& context, Joining direction, int64_t element_bytes, int64_t rows,
                 std::span<ColumnPiece> pieces, void* whole) {
  int64_t width = 0;
  for (ColumnPiece& piece : pieces) piece.start = std::exchange(width, width + piece.width);
  if (rows == 0 || width == 0) return;
  if (!context.on_host()) {
    const ColumnPiece* listed = context.Upload(pieces);
    return VisitSize(element_bytes, [&]<class T>(T) {
      context.ForEach(rows * width, MoveColumnsBody<T>{width, direction, listed, std::ssize(pieces),
                                                       static_cast<T*>(whole)});
    });
  }
  const int64_t row_bytes = width * element_bytes;
  const bool long_rows = row_bytes >= kLongRowBytes && rows < int64_t{4} * Threads();
  const int64_t tile = std::max<int64_t>(1, kTileBytes / row_bytes);
  ParallelFor(
      rows, long_rows ? 0 : row_bytes / 4 + std::ssize(pieces), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; row += tile) {
          for (const ColumnPiece& piece : pieces) {
            if (piece.data == nullptr) continue;
            int64_t from_step = piece.stride * element_bytes;
            int64_t to_step = row_bytes;
            char* from = static_cast<char*>(piece.data) + row * from_step;
            char* to = static_cast<char*>(whole) + row * to_step + piece.start * element_bytes;
            if (direction == Joining::kSplit) {
              std::swap(from, to);
              std::swap(from_step, to_step);
            }
            const int64_t bytes = piece.width * element_bytes;
            long_rows ? context.CopyBytes(to, from, bytes)
                      : CopyRuns(from, from_step, to, to_step, std::min(tile, end - row), bytes);
          }
        }
      });
}

}  // namespace oarlock
