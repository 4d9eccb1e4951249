// The record store: parsed rows, by column, each column as narrow as its chunk's values allow.
// A chunk never changes once it is handed out. Its bytes are those of the binary dataset.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace oarlock {

static_assert(std::endian::native == std::endian::little);

// A chunk's first columns. One for each used slot follows; a float is stored as its bits.
enum RowField : uint8_t {
  kPlaceField,    // the file's index << kLineBits | the line
  kIdField,       // a byte a value
  kContentField,  // likewise
  kKeyField,      // the log key: its first 16 digits, then the search id
  kUserField,     // the first value of the uid_slot
  kSizesField,    // the sizes of an instant record's dense slots, in turn
  kRowFields
};
inline constexpr int kLineBits = 40;

// Value i is `base` plus an integer of `value_bytes` bytes. Row r starts at value r * `shortest`
// plus an integer of `offset_bytes` bytes, so rows of one length need no offsets.
struct PackedColumn {
  uint64_t base = 0;
  uint32_t values_at = 0;  // in the chunk's bytes
  uint32_t offsets_at = 0;
  uint32_t shortest = 0;
  uint16_t value_bytes = 0;
  uint16_t offset_bytes = 0;
};

inline constexpr size_t kMostChunkValues = size_t{1} << 28;
// Reading a packed integer may touch this many bytes from its start.
inline constexpr size_t kPackedPadding = 8;

class ColumnView {
 public:
  ColumnView(const PackedColumn& column, const char* bytes) : column_(column), bytes_(bytes) {}

  int64_t Start(int64_t row) const {
    return row * column_.shortest +
           static_cast<int64_t>(Load(bytes_ + column_.offsets_at + row * column_.offset_bytes) &
                                kMasks[column_.offset_bytes]);
  }
  int64_t Length(int64_t row) const { return Start(row + 1) - Start(row); }
  uint64_t Value(int64_t index) const {
    return column_.base + (Load(bytes_ + column_.values_at + index * column_.value_bytes) &
                           kMasks[column_.value_bytes]);
  }
  // Value `index` of a row, or 0 if it has fewer.
  uint64_t At(int64_t row, int64_t index = 0) const {
    return index < Length(row) ? Value(Start(row) + index) : 0;
  }
  // Writes the values of rows [begin, end), and returns the end of what it wrote.
  template <class Word>
  Word* Unpack(int64_t begin, int64_t end, Word* to) const {
    const ColumnView view = *this;  // a copy, which stores cannot alias
    const int64_t last = Start(end);
#pragma GCC unroll 4
    for (int64_t i = Start(begin); i < last; ++i) *to++ = static_cast<Word>(view.Value(i));
    return to;
  }

 private:
  static constexpr uint64_t kMasks[] = {0,          0xff,         0xffff,         0xffffff,
                                        0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
                                        UINT64_MAX};
  static uint64_t Load(const char* at) {
    uint64_t word = 0;
    memcpy(&word, at, sizeof(word));
    return word;
  }

  PackedColumn column_;
  const char* bytes_;
};

struct RecordChunk {
  int64_t rows = 0;
  std::vector<PackedColumn> columns;
  std::string_view bytes;  // in `storage`, or in a file that `mapping` keeps open
  std::vector<char> storage;
  std::shared_ptr<const void> mapping;

  ColumnView column(size_t index) const { return {columns[index], bytes.begin()}; }
};

using SharedChunk = std::shared_ptr<const RecordChunk>;

// Rows [begin, end) of a chunk. The accessors are for the first of them.
struct RowRun {
  const RecordChunk* chunk;
  uint32_t begin;
  uint32_t end;

  int64_t rows() const { return end - begin; }
  RowRun Row(int64_t index) const {
    return {chunk, static_cast<uint32_t>(begin + index), static_cast<uint32_t>(begin + index + 1)};
  }
  uint64_t Value(size_t column, int64_t index = 0) const {
    return chunk->column(column).At(begin, index);
  }
  std::string Text(RowField field) const {
    const ColumnView view = chunk->column(field);
    std::string text(view.Length(begin), '\0');
    view.Unpack(begin, begin + 1, text.data());
    return text;
  }
  uint64_t file() const { return Value(kPlaceField) >> kLineBits; }
  uint64_t user() const { return Value(kUserField); }
  uint64_t search_id() const { return Value(kKeyField, 1); }
  int64_t cmatch() const { return static_cast<int64_t>(Value(kKeyField) >> 8 & 0xfff); }
  int64_t rank() const { return static_cast<int64_t>(Value(kKeyField) & 0xff); }
};

inline RowRun AllRows(const RecordChunk& chunk) {
  return {&chunk, 0, static_cast<uint32_t>(chunk.rows)};
}

// "FILE:LINE"
inline std::string PlaceName(const std::vector<std::string>& files, uint64_t place) {
  return files[place >> kLineBits] + ':' + std::to_string(place % (uint64_t{1} << kLineBits));
}

}  // namespace oarlock
