// Where every parser puts its rows. It applies the rules that all formats share (dense widths,
// one-hot positions, the feed class's zeros) and packs the rows into a chunk.
//
// A row has a cell for each RowField, then one for each slot of the descriptor, used or not.
#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "framework/data/feed_desc.h"
#include "framework/data/records.h"
#include "framework/data/vector_loops.h"

namespace oarlock {

// An array that only grows, and whose pages cost nothing until they are written.
template <class T>
class RawArray {
 public:
  // Room for `size` items and kVectorSlack more. The first `kept` stay as they are.
  T* Reserve(size_t size, size_t kept = 0) {
    if (size + kVectorSlack > capacity_) [[unlikely]] {
      capacity_ = 2 * size + kVectorSlack;
      auto larger = std::make_unique_for_overwrite<T[]>(capacity_);
      std::copy_n(items_.get(), kept, larger.get());
      items_ = std::move(larger);
    }
    return data();
  }
  T* data() const { return items_.get(); }

 private:
  std::unique_ptr<T[]> items_;
  size_t capacity_ = 0;
};

inline uint64_t FloatBits(float value) { return std::bit_cast<uint32_t>(value); }
inline float BitsFloat(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

// False if `preset` surely keeps all the values of this column of a slot.
inline bool MayDropValues(const FeedPreset& preset, const FeedSlot& slot,
                          const PackedColumn& column) {
  if (slot.dense || (column.shortest == 0 && column.offset_bytes == 0)) return false;
  return slot.is_float ? preset.drops_tiny_floats : preset.drops_zero_ids && column.base == 0;
}

// Adds a column to the `size` bytes of `packed`. `offsets` bounds each row's values, and no row has
// fewer than `shortest`.
PackedColumn PackColumn(const uint64_t* values, const uint64_t* offsets, int64_t rows,
                        uint32_t shortest, RawArray<char>& packed, size_t& size);
// Makes those bytes the chunk's own.
void StoreColumns(RawArray<char>& packed, size_t size, RecordChunk& chunk);

class RowBuilder {
 public:
  // The descriptor must outlive the builder.
  explicit RowBuilder(const FeedDesc& desc);

  const FeedDesc& desc() const { return desc_; }
  int64_t rows() const { return rows_; }
  // The cell of each of a chunk's columns.
  const std::vector<uint32_t>& column_cells() const { return column_cells_; }

  // Starts a row, in place of any that was not ended. Returns its cells, all empty.
  ValueSpan* BeginRow();
  // Values may be added to a row's cells in any order.
  void Add(size_t cell, uint64_t value) { loose_.emplace_back(cell, value); }
  void AddText(RowField field, std::string_view text);
  // Or a parser writes values at Room, Takes them, and points the cells at them.
  uint64_t* Room(size_t count) { return values_.Reserve(used_ + count, used_) + used_; }
  uint32_t Take(size_t count);
  // They move when more are added.
  uint64_t* values() { return values_.data(); }
  // Fills a cell with one column of a stored row.
  void CopyCell(size_t column, const RowRun& row);
  // Fails, and adds no row, if a dense slot is not filled.
  void EndRow(uint64_t place);
  // Adds stored rows as they are.
  void CopyRows(const RowRun& run);

  // Fails unless a slot may have this many values.
  void CheckLength(size_t slot, uint64_t count) const;
  // slot "C12" (13 of 28)
  std::string SlotTitle(size_t slot) const;

  // Moves the rows into `chunk`, reusing its memory. Returns how many values `preset` dropped.
  int64_t Seal(RecordChunk& chunk, const FeedPreset& preset = {});

 private:
  struct DenseSlot {
    size_t slot;
    int64_t width;
  };

  ValueSpan* cells() { return cells_.data() + rows_ * stride_; }
  void PlaceLooseValues();
  void ExpandPosition(size_t slot, ValueSpan& cell);
  int64_t DropZeros(size_t cell, bool is_float, bool pad);
  PackedColumn Pack(size_t cell, size_t& size);

  const FeedDesc& desc_;
  size_t stride_;
  size_t user_cell_ = 0;
  bool dense_rows_vary_;
  std::vector<uint32_t> column_cells_;
  std::vector<DenseSlot> dense_;
  int64_t rows_ = 0;
  size_t used_ = 0;
  size_t ended_ = 0;  // the values of rows that were ended
  RawArray<uint64_t> values_;
  RawArray<ValueSpan> cells_;
  std::vector<std::pair<uint32_t, uint64_t>> loose_;
  RawArray<uint64_t> column_;
  RawArray<uint64_t> offsets_;
  RawArray<char> packed_;
};

}  // namespace oarlock
