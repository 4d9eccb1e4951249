// Paddle's binary records. For each slot in turn: a 16-bit count of items, a 64-bit size for each
// -1 in the shape of a used dense slot, and then the values. The count includes the sizes.
#include <cmath>

#include "framework/data/row_parser.h"

namespace oarlock {
namespace {

template <class T>
T Take(const char*& at) {
  T value;
  memcpy(&value, std::exchange(at, at + sizeof(T)), sizeof(T));
  return value;
}

size_t SizesIn(const FeedSlot& slot) {
  return slot.used && slot.dense ? std::ranges::count(slot.shape, kUnknown) : 0;
}

// The length of the first record, or 0 if it is not all there.
size_t RecordBytes(std::string_view bytes, const FeedDesc& desc, int64_t record) {
  size_t size = 0;
  for (const FeedSlot& slot : desc.slots) {
    if (size + sizeof(uint16_t) > bytes.size()) return 0;
    const char* at = bytes.data() + size;
    const size_t items = Take<uint16_t>(at);
    const size_t sizes = SizesIn(slot);
    if (items < sizes) {
      Fail("record ", record + 1, ": slot ", Quoted(slot.name), " has ", items,
           " items, but its shape ", slot.shape, " needs ", sizes, " sizes");
    }
    size += sizeof(uint16_t) + sizes * 8 + (items - sizes) * (slot.is_float ? 4 : 8);
  }
  return size <= bytes.size() ? size : 0;
}

class InstantParser final : public RowParser {
 public:
  void Parse(const FilePiece& piece, int64_t max_bad_rows, RowBuilder& rows,
             ParsedPiece& result) override {
    Require(PrefixesOf(rows.desc()).empty(),
            "binary records have no instance id, content or log key");
    for (std::string_view bytes = piece.bytes; !bytes.empty(); ++result.lines) {
      try {
        bytes.remove_prefix(ParseRecord(bytes.begin(), result.lines, rows));
      } catch (const Error& error) {
        result.bad_rows.push_back({result.lines, error.what()});
        if (std::ssize(result.bad_rows) > max_bad_rows) return;
        bytes.remove_prefix(RecordBytes(bytes, rows.desc(), 0));
      }
    }
  }

 private:
  // The first size counts the rows of the writer's batch, so only the others bind a record.
  static void TakeSizes(const char*& at, size_t slot, size_t count, RowBuilder& rows) {
    const Dims& shape = rows.desc().slots[slot].shape;
    uint64_t width = 1;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const uint64_t size = shape[axis] == kUnknown ? Take<uint64_t>(at) : shape[axis];
      if (axis == 0) continue;
      if (shape[axis] == kUnknown) rows.Add(kSizesField, size);
      if (size == 0 || size > UINT32_MAX || __builtin_mul_overflow(width, size, &width))
        Fail(rows.SlotTitle(slot), " has the size ", size, " in its shape ", shape);
    }
    if (count % width != 0) {
      Fail(rows.SlotTitle(slot), " has ", count, " values, but its sizes ask for a multiple of ",
           width);
    }
  }

  static size_t ParseRecord(const char* start, int64_t record, RowBuilder& rows) {
    const std::vector<FeedSlot>& slots = rows.desc().slots;
    ValueSpan* cells = rows.BeginRow() + kRowFields;
    const char* at = start;
    for (size_t slot = 0; slot < slots.size(); ++slot) {
      const size_t sizes = SizesIn(slots[slot]);
      const uint32_t count = Take<uint16_t>(at) - sizes;
      if (sizes > 0) TakeSizes(at, slot, count, rows);
      uint64_t* values = rows.Room(count);
      for (uint32_t i = 0; i < count; ++i) {
        values[i] = slots[slot].is_float ? Take<uint32_t>(at) : Take<uint64_t>(at);
        if (slots[slot].is_float && !std::isfinite(BitsFloat(values[i])))
          FailValue(rows, slot, ToString(BitsFloat(values[i])));
      }
      cells[slot] = {rows.Take(count), count};
    }
    rows.EndRow(record);
    return at - start;
  }
};

}  // namespace

std::unique_ptr<RowParser> NewInstantParser() { return std::make_unique<InstantParser>(); }

SharedBytes NextInstantRecords(InputFile& file, const FeedDesc& desc, size_t bytes,
                               int64_t& records) {
  for (size_t wanted = bytes;; wanted *= 2) {
    SharedBytes ahead = file.Peek(wanted);
    size_t size = 0;
    while (size < bytes) {
      const size_t more = RecordBytes(ahead.bytes.substr(size), desc, records);
      if (more == 0) break;
      size += more;
      ++records;
    }
    if (size > 0 || ahead.bytes.empty()) {
      file.Skip(size);
      return {ahead.bytes.substr(0, size), std::move(ahead.owner)};
    }
    Require(ahead.bytes.size() >= wanted, "it ends inside record ", records + 1,
            ": it is cut short, or its slots are not the descriptor's");
  }
}

}  // namespace oarlock
