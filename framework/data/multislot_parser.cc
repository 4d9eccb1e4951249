// MultiSlot text: a row a line, and for each slot in turn a count followed by that many values.
//
// Vector code turns all of a line's plain integers into numbers where the builder wants them. What
// is left is to hop from count to count, and to look again at floats and odd words.
#include "framework/data/numbers.h"
#include "framework/data/row_parser.h"

namespace oarlock {
namespace {

class MultiSlotParser final : public LineParser {
 public:
  explicit MultiSlotParser(const FeedDesc& desc) : has_prefixes_(!PrefixesOf(desc).empty()) {
    for (const FeedSlot& slot : desc.slots) is_float_.push_back(slot.is_float ? 1 : 0);
  }

 private:
  size_t ParseLine(std::string_view text, int64_t line, RowBuilder& rows) override {
    ValueSpan* cells = rows.BeginRow() + kRowFields;
    const size_t most = text.size() / 2 + 1;
    tokens_ = {ends_.Reserve(most), rows.Room(most), odd_.Reserve(most)};
    line_ = text.data();
    const size_t length = SplitLine(line_, tokens_);
    if (tokens_.count == 0) return length;
    const uint32_t base = rows.Take(tokens_.count);
    size_t next = 0;
    if (has_prefixes_) {
      std::string_view rest = text.substr(0, length);
      next = 2 * TakePrefixes(rest, rows);
      tokens_.values = rows.values() + base;
    }
    const uint64_t* values = tokens_.values;
    const uint32_t* odd = tokens_.odd;
    const uint8_t* is_float = is_float_.data();
    while (*odd < next) ++odd;
    size_t plain_end = *odd;
    for (size_t slot = 0, slots = is_float_.size(); slot < slots; ++slot) {
      if (values[next] >= plain_end - next || is_float[slot] != 0) [[unlikely]] {
        ParseCarefully(slot, next, cells, rows);
        while (*odd <= next + values[next]) ++odd;
        plain_end = *odd;
      }
      const uint64_t count = values[next++];
      cells[slot] = {static_cast<uint32_t>(base + next), static_cast<uint32_t>(count)};
      next += count;
    }
    if (next < tokens_.count) {
      CheckLengths(is_float_.size(), cells, rows);
      Fail(rows.SlotTitle(is_float_.size() - 1), " is the last, but the line goes on with ",
           Quoted(Word(next)));
    }
    rows.EndRow(line);
    return length;
  }

  std::string_view Word(size_t token) const {
    const char* begin = line_ + (token == 0 ? 0 : tokens_.ends[token - 1] + 1);
    while (*begin == ' ' || *begin == '\t') ++begin;
    return {begin, line_ + tokens_.ends[token]};
  }

  // A dense slot with the wrong count is a likelier cause than the fault that follows from it.
  static void CheckLengths(size_t slots, const ValueSpan* cells, const RowBuilder& rows) {
    for (size_t slot = 0; slot < slots; ++slot) rows.CheckLength(slot, cells[slot].count);
  }

  // Turns the slot's count and values into numbers, in place.
  void ParseCarefully(size_t slot, size_t first, const ValueSpan* cells, const RowBuilder& rows) {
    const auto fail = [&](const auto&... parts) {
      CheckLengths(slot, cells, rows);
      Fail(rows.SlotTitle(slot), parts...);
    };
    uint64_t* values = tokens_.values;
    if (first == tokens_.count) fail(" is missing: the line ends before it");
    if (values[first] == LineTokens::kOdd && !ParseId(Word(first), values[first]))
      fail(" must begin with a count of values, but begins with ", Quoted(Word(first)));
    const uint64_t count = values[first];
    const size_t left = tokens_.count - first - 1;
    if (count > left) fail(" announces ", count, " values, but the line ends after ", left);
    if (is_float_[slot] != 0) ReadShortDecimals(line_, tokens_, first + 1, count);
    for (size_t i = first + 1; i <= first + count; ++i) {
      if (values[i] != LineTokens::kOdd) continue;
      float value = 0;
      const bool good =
          is_float_[slot] != 0 ? ParseFloat(Word(i), value) : ParseId(Word(i), values[i]);
      if (is_float_[slot] != 0) values[i] = FloatBits(value);
      if (good) continue;
      CheckLengths(slot, cells, rows);
      FailValue(rows, slot, Word(i));
    }
  }

  bool has_prefixes_;
  std::vector<uint8_t> is_float_;
  RawArray<uint32_t> ends_;
  RawArray<uint32_t> odd_;
  const char* line_ = nullptr;
  LineTokens tokens_{};
};

}  // namespace

std::unique_ptr<RowParser> NewMultiSlotParser(const FeedDesc& desc) {
  return std::make_unique<MultiSlotParser>(desc);
}

}  // namespace oarlock
