#include "framework/data/row_builder.h"

#include <cmath>

namespace oarlock {
namespace {

constexpr float kTinyFloat = 1e-6F;

uint16_t BytesFor(uint64_t largest) { return (std::bit_width(largest) + 7) / 8; }

// Writes values[i] - base - i * step in `bytes` bytes each.
void PackIntegers(const uint64_t* values, size_t count, uint64_t base, uint64_t step, size_t bytes,
                  char* to) {
  if (bytes == 0) return;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) {
    const uint64_t value = values[i] - base - i * step;
    memcpy(to + i * bytes, &value, sizeof(value));
  }
}

}  // namespace

PackedColumn PackColumn(const uint64_t* values, const uint64_t* offsets, int64_t rows,
                        uint32_t shortest, RawArray<char>& packed, size_t& size) {
  PackedColumn column{.shortest = shortest};
  const uint64_t count = offsets[rows];
  if (count == 0) return column;
  const auto [low, high] = RangeOf(values, count);
  column.base = low;
  column.value_bytes = BytesFor(high - low);
  column.offset_bytes = BytesFor(count - rows * column.shortest);
  column.offsets_at = size;
  column.values_at = size + (rows + 1) * column.offset_bytes;
  const size_t end = column.values_at + count * column.value_bytes;
  Require(end < UINT32_MAX - kPackedPadding, "one piece of a file cannot take more than 4 GiB");
  char* bytes = packed.Reserve(end, size);
  PackIntegers(offsets, rows + 1, 0, column.shortest, column.offset_bytes, bytes + size);
  PackIntegers(values, count, low, 0, column.value_bytes, bytes + column.values_at);
  size = end;
  return column;
}

void StoreColumns(RawArray<char>& packed, size_t size, RecordChunk& chunk) {
  char* bytes = packed.Reserve(size + kPackedPadding, size);
  std::fill_n(bytes + size, kPackedPadding, 0);
  chunk.storage.assign(bytes, bytes + size + kPackedPadding);
  chunk.bytes = {chunk.storage.data(), chunk.storage.size()};
  chunk.mapping.reset();
}

RowBuilder::RowBuilder(const FeedDesc& desc)
    : desc_(desc),
      stride_(kRowFields + desc.slots.size()),
      dense_rows_vary_(desc.dense_rows_vary()) {
  for (uint32_t field = 0; field < kRowFields; ++field) column_cells_.push_back(field);
  for (size_t i = 0; i < desc.slots.size(); ++i) {
    const FeedSlot& slot = desc.slots[i];
    if (!desc.uid_slot.empty() && slot.name == desc.uid_slot) user_cell_ = kRowFields + i;
    if (!slot.used) continue;
    column_cells_.push_back(kRowFields + i);
    if (slot.dense && slot.width() != kUnknown) dense_.push_back({i, slot.width()});
  }
}

ValueSpan* RowBuilder::BeginRow() {
  used_ = ended_;
  loose_.clear();
  cells_.Reserve((rows_ + 1) * stride_, rows_ * stride_);
  memset(static_cast<void*>(cells()), 0, stride_ * sizeof(ValueSpan));
  return cells();
}

uint32_t RowBuilder::Take(size_t count) {
  Require(used_ + count <= kMostChunkValues, "one piece of a file cannot hold more than ",
          kMostChunkValues, " values");
  return std::exchange(used_, used_ + count);
}

void RowBuilder::AddText(RowField field, std::string_view text) {
  std::ranges::transform(text, Room(text.size()), [](unsigned char byte) { return byte; });
  cells()[field] = {Take(text.size()), static_cast<uint32_t>(text.size())};
}

void RowBuilder::CopyCell(size_t column, const RowRun& row) {
  const ColumnView view = row.chunk->column(column);
  const auto count = static_cast<uint32_t>(view.Length(row.begin));
  cells()[column_cells_[column]] = {Take(count), count};
  view.Unpack(row.begin, row.begin + 1, values_.Reserve(used_, used_ - count) + used_ - count);
}

void RowBuilder::CopyRows(const RowRun& run) {
  for (int64_t row = 0; row < run.rows(); ++row) {
    BeginRow();
    for (size_t column = 0; column < column_cells_.size(); ++column) CopyCell(column, run.Row(row));
    ++rows_;
    ended_ = used_;
  }
}

void RowBuilder::PlaceLooseValues() {
  ValueSpan* row = cells();
  Room(loose_.size());
  uint32_t next = Take(loose_.size());
  for (const auto& [cell, value] : loose_) row[cell] = {UINT32_MAX, 0};
  for (const auto& [cell, value] : loose_) ++row[cell].count;
  for (const auto& [cell, value] : loose_) {
    ValueSpan& span = row[cell];
    if (span.begin == UINT32_MAX) span = {std::exchange(next, next + span.count), 0};
    values_.data()[span.begin + span.count++] = value;
  }
}

std::string RowBuilder::SlotTitle(size_t slot) const {
  return Cat("slot ", Quoted(desc_.slots[slot].name), " (", slot + 1, " of ", desc_.slots.size(),
             ')');
}

void RowBuilder::CheckLength(size_t slot, uint64_t count) const {
  const FeedSlot& declared = desc_.slots[slot];
  const int64_t width = declared.width();
  if (!declared.used || !declared.dense || width == kUnknown) return;
  if (declared.one_hot && count <= 1) return;
  if (dense_rows_vary_ ? count % width == 0 : std::cmp_equal(count, width)) return;
  Fail(SlotTitle(slot), " is dense and must have ", dense_rows_vary_ ? "a multiple of " : "", width,
       " values, but has ", count);
}

void RowBuilder::ExpandPosition(size_t slot, ValueSpan& cell) {
  const FeedSlot& declared = desc_.slots[slot];
  const int64_t width = declared.width();
  uint64_t* expanded = Room(width);
  std::fill_n(expanded, width, 0);
  if (cell.count == 1) {
    const uint64_t value = values_.data()[cell.begin];
    const double position = declared.is_float ? BitsFloat(value) : static_cast<double>(value);
    if (position < 0 || position >= static_cast<double>(width) || position != std::floor(position))
      Fail(SlotTitle(slot), " has the position ", position, ", which is not from 0 to ", width - 1);
    expanded[static_cast<size_t>(position)] = declared.is_float ? FloatBits(1) : 1;
  }
  cell = {Take(width), static_cast<uint32_t>(width)};
}

void RowBuilder::EndRow(uint64_t place) {
  if (!loose_.empty()) PlaceLooseValues();
  ValueSpan* row = cells();
  for (const auto& [slot, width] : dense_) {
    ValueSpan& cell = row[kRowFields + slot];
    if (cell.count == width) [[likely]] {
      continue;
    }
    CheckLength(slot, cell.count);
    if (desc_.slots[slot].one_hot && cell.count <= 1) ExpandPosition(slot, cell);
  }
  if (user_cell_ != 0 && row[user_cell_].count > 0) {
    const uint64_t user = values_.data()[row[user_cell_].begin];
    *Room(1) = user;
    row[kUserField] = {Take(1), 1};
  }
  *Room(1) = place;
  row[kPlaceField] = {Take(1), 1};
  ++rows_;
  ended_ = used_;
}

int64_t RowBuilder::DropZeros(size_t cell, bool is_float, bool pad) {
  int64_t dropped = 0;
  for (int64_t row = 0; row < rows_; ++row) {
    ValueSpan& span = cells_.data()[row * stride_ + cell];
    uint64_t* first = values_.data() + span.begin;
    const uint64_t* last = std::remove_if(first, first + span.count, [&](uint64_t value) {
      return is_float ? std::abs(BitsFloat(value)) < kTinyFloat : value == 0;
    });
    dropped += first + span.count - last;
    if (pad && last == first && span.count > 0) {
      *first = 0;
      ++last;
    }
    span.count = last - first;
  }
  return dropped;
}

PackedColumn RowBuilder::Pack(size_t cell, size_t& size) {
  const uint32_t shortest = GatherSpans(cells_.data() + cell, stride_, rows_, values_.data(),
                                        column_.data(), offsets_.data());
  return PackColumn(column_.data(), offsets_.data(), rows_, shortest, packed_, size);
}

int64_t RowBuilder::Seal(RecordChunk& chunk, const FeedPreset& preset) {
  values_.Reserve(ended_, ended_);
  column_.Reserve(ended_);
  offsets_.Reserve(rows_ + 1);
  chunk.rows = rows_;
  chunk.columns.assign(column_cells_.size(), {});
  int64_t dropped = 0;
  size_t size = 0;
  for (size_t i = 0; i < column_cells_.size() && rows_ > 0; ++i) {
    const size_t cell = column_cells_[i];
    const size_t start = size;
    chunk.columns[i] = Pack(cell, size);
    if (cell < kRowFields) continue;
    const FeedSlot& slot = desc_.slots[cell - kRowFields];
    if (!MayDropValues(preset, slot, chunk.columns[i])) continue;
    dropped += DropZeros(cell, slot.is_float, preset.pads_emptied);
    size = start;
    chunk.columns[i] = Pack(cell, size);
  }
  StoreColumns(packed_, size, chunk);
  rows_ = 0;
  used_ = ended_ = 0;
  return dropped;
}

}  // namespace oarlock
