#include "kernels/tensor/strided_copy.h"

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "kernels/tensor/elements.h"
#include "kernels/tensor/walk_body.h"

namespace oarlock {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

struct LoopRange {
  int64_t begin;
  int64_t end;
};

// A run of kPiece to 2 * kPiece bytes is two moves, which may overlap.
template <int64_t kPiece>
void CopyShortRuns(const char* from, int64_t from_step, char* to, int64_t to_step, int64_t rows,
                   int64_t bytes) {
  for (int64_t row = 0; row < rows; ++row) {
    memcpy(to + row * to_step, from + row * from_step, kPiece);
    memcpy(to + row * to_step + bytes - kPiece, from + row * from_step + bytes - kPiece, kPiece);
  }
}

// Row i of `to` becomes column i of `from`. Every target has vectors of this size.
void TransposeFour(const uint32_t* from, int64_t from_step, uint32_t* to, int64_t to_step) {
  const hn::Full128<uint32_t> d;
  const auto first = hn::LoadU(d, from);
  const auto second = hn::LoadU(d, from + from_step);
  const auto third = hn::LoadU(d, from + 2 * from_step);
  const auto fourth = hn::LoadU(d, from + 3 * from_step);
  const auto odd_low = hn::InterleaveLower(d, first, third);
  const auto even_low = hn::InterleaveLower(d, second, fourth);
  const auto odd_high = hn::InterleaveUpper(d, first, third);
  const auto even_high = hn::InterleaveUpper(d, second, fourth);
  hn::StoreU(hn::InterleaveLower(d, odd_low, even_low), d, to);
  hn::StoreU(hn::InterleaveUpper(d, odd_low, even_low), d, to + to_step);
  hn::StoreU(hn::InterleaveLower(d, odd_high, even_high), d, to + 2 * to_step);
  hn::StoreU(hn::InterleaveUpper(d, odd_high, even_high), d, to + 3 * to_step);
}

template <class T>
void CopyRectangle(const WalkTile& tile, LoopRange rows, LoopRange columns, const T* from, T* to) {
  const WalkTile::Side a = tile.a;
  const WalkTile::Side b = tile.b;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t i = columns.begin; i < columns.end; ++i) to[b.At(row, i)] = from[a.At(row, i)];
  }
}

// The planes of a colour image become its pixels.
void InterleaveThree(const WalkTile& tile, const uint32_t* from, uint32_t* to) {
  const hn::Full128<uint32_t> d;
  const uint32_t* planes = from + tile.a.offset;
  uint32_t* pixels = to + tile.b.offset;
  const int64_t step = tile.a.column_step;
  const int64_t whole = tile.rows / 4 * 4;
  for (int64_t row = 0; row < whole; row += 4) {
    hn::StoreInterleaved3(hn::LoadU(d, planes + row), hn::LoadU(d, planes + step + row),
                          hn::LoadU(d, planes + 2 * step + row), d, pixels + 3 * row);
  }
  CopyRectangle(tile, {whole, tile.rows}, {0, 3}, from, to);
}

// In squares, so that each cache line is used whole on both sides.
template <class T>
void TransposeTile(const WalkTile& tile, const T* from, T* to) {
  if constexpr (sizeof(T) == 4) {
    if (tile.columns == 3 && tile.b.row_step == 3) return InterleaveThree(tile, from, to);
  }
  constexpr int64_t kSide = 32;
  const WalkTile::Side a = tile.a;
  const WalkTile::Side b = tile.b;
  for (int64_t top = 0; top < tile.rows; top += kSide) {
    const int64_t bottom = std::min(top + kSide, tile.rows);
    for (int64_t left = 0; left < tile.columns; left += kSide) {
      const int64_t right = std::min(left + kSide, tile.columns);
      int64_t row = top;
      if constexpr (sizeof(T) == 4) {
        for (; row + 4 <= bottom; row += 4) {
          int64_t i = left;
          for (; i + 4 <= right; i += 4) {
            TransposeFour(from + a.At(row, i), a.column_step, to + b.At(row, i), b.row_step);
          }
          CopyRectangle(tile, {row, row + 4}, {i, right}, from, to);
        }
      }
      CopyRectangle(tile, {row, bottom}, {left, right}, from, to);
    }
  }
}

template <class T>
void CopyTile(const WalkTile& tile, const T* from, T* to) {
  constexpr int64_t kSize = sizeof(T);
  const WalkTile::Side a = tile.a;
  const WalkTile::Side b = tile.b;
  if (b.column_step == 1 && a.column_step == 1) {
    CopyRuns(reinterpret_cast<const char*>(from + a.offset), a.row_step * kSize,
             reinterpret_cast<char*>(to + b.offset), b.row_step * kSize, tile.rows,
             tile.columns * kSize);
  } else if (b.column_step == 1 && a.column_step == 0) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      std::fill_n(to + b.At(row, 0), tile.columns, T{from[a.At(row, 0)]});
    }
  } else if (b.column_step == 1 && a.row_step == 1) {
    TransposeTile(tile, from, to);
  } else {
    CopyRectangle(tile, {0, tile.rows}, {0, tile.columns}, from, to);
  }
}

}  // namespace

void CopyRuns(const char* from, int64_t from_step, char* to, int64_t to_step, int64_t rows,
              int64_t bytes) {
  if (bytes < 4 || bytes > 64) {
    for (int64_t row = 0; row < rows && bytes > 0; ++row)
      memcpy(to + row * to_step, from + row * from_step, bytes);
    return;
  }
  const auto copy = bytes > 32    ? CopyShortRuns<32>
                    : bytes >= 16 ? CopyShortRuns<16>
                    : bytes >= 8  ? CopyShortRuns<8>
                                  : CopyShortRuns<4>;
  copy(from, from_step, to, to_step, rows, bytes);
}

void StridedCopy(Context& context, int64_t element_bytes, const Dims& box, const void* from,
                 const Dims& from_steps, void* to, const Dims& to_steps) {
  Walk walk(box, from_steps, to_steps);
  if (walk.dims.rank() == 2 && walk.dims[0] == 1 && walk.a[1] == 1 && walk.b[1] == 1) {
    return context.CopyBytes(to, from, walk.count * element_bytes);
  }
  VisitSize(element_bytes, [&]<class T>(T) {
    const CopyItem<T> item{static_cast<const T*>(from), static_cast<T*>(to)};
    if (!context.on_host()) return context.ForEach(walk.count, WalkBody<CopyItem<T>>{walk, item});
    // A transpose needs the axis along which `from` is contiguous within each tile.
    const int64_t row_axis = walk.dims.rank() - 2;
    const int64_t contiguous = std::ranges::find(walk.a, 1) - walk.a.begin();
    if (contiguous < row_axis && walk.a.back() != 0) {
      for (Dims* list : {&walk.dims, &walk.a, &walk.b})
        std::swap((*list)[contiguous], (*list)[row_axis]);
    }
    walk.ForEachTile(1, [&](const WalkTile& tile) { CopyTile(tile, item.from, item.to); });
  });
}

void BroadcastCopy(Context& context, int64_t element_bytes, const Dims& dims, const void* from,
                   const Dims& box, void* to) {
  StridedCopy(context, element_bytes, box, from, RepeatingStrides(dims), to, box.Strides());
}

}  // namespace oarlock
