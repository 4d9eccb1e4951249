#include "framework/data/row_parser.h"

#include <charconv>

namespace oarlock {

void LineParser::Parse(const FilePiece& piece, int64_t max_bad_rows, RowBuilder& rows,
                       ParsedPiece& result) {
  for (std::string_view text = piece.bytes; !text.empty(); ++result.lines) {
    try {
      text.remove_prefix(ParseLine(text, result.lines, rows));
    } catch (const Error& error) {
      const std::string_view line = FirstLine(text);
      result.bad_rows.push_back({result.lines, error.what(), std::string(line)});
      if (std::ssize(result.bad_rows) > max_bad_rows) return;
      text.remove_prefix(line.size());
    }
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
}

std::string_view FirstLine(std::string_view text) {
  // In steps, since a file that uses one kind of line break has none of the other.
  constexpr size_t kStep = 512;
  for (size_t at = 0; at < text.size(); at += kStep) {
    const std::string_view part = text.substr(at, kStep);
    const size_t end = std::min(part.find('\n'), part.find('\r'));
    if (end != std::string_view::npos) return text.substr(0, at + end);
  }
  return text;
}

std::string_view LineParser::TakeWord(std::string_view& line) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  const char* begin = line.begin();
  while (begin != line.end() && is_blank(*begin)) ++begin;
  const char* end = begin;
  while (end != line.end() && !is_blank(*end)) ++end;
  line = {end, line.end()};
  return {begin, end};
}

size_t LineParser::TakePrefixes(std::string_view& line, RowBuilder& rows) {
  size_t count = 0;
  const auto take = [&](RowField field, const char* title) {
    const std::string_view one = TakeWord(line);
    const std::string_view word = TakeWord(line);
    if (one != "1" && !one.empty())
      Fail("the ", title, " must begin with the count 1, but begins with ", Quoted(one));
    Require(!word.empty(), "the ", title, " is missing: the line ends before it");
    AddPrefix(field, word, rows);
    ++count;
  };
  if (rows.desc().parse_ins_id) take(kIdField, "instance id");
  if (rows.desc().parse_content) take(kContentField, "content");
  if (rows.desc().parse_logkey) take(kKeyField, "log key");
  return count;
}

std::vector<RowField> PrefixesOf(const FeedDesc& desc) {
  std::vector<RowField> fields;
  if (desc.parse_ins_id) fields.push_back(kIdField);
  if (desc.parse_content) fields.push_back(kContentField);
  if (desc.parse_logkey) fields.push_back(kKeyField);
  return fields;
}

void AddPrefix(RowField field, std::string_view word, RowBuilder& rows) {
  if (field != kKeyField) return rows.AddText(field, word);
  constexpr size_t kDigits = 16;
  for (const size_t at : {size_t{0}, kDigits}) {
    uint64_t half = 0;
    if (word.size() != 2 * kDigits ||
        std::from_chars(word.begin() + at, word.begin() + at + kDigits, half, 16).ptr !=
            word.begin() + at + kDigits) {
      Fail("the log key ", Quoted(word), " is not 32 hex digits");
    }
    rows.Add(kKeyField, half);
  }
}

void FailValue(const RowBuilder& rows, size_t slot, std::string_view word) {
  Fail(rows.SlotTitle(slot), " has the value ", Quoted(word), ", which is not ",
       rows.desc().slots[slot].is_float ? "a finite float" : "an integer from 0 to 2^64 - 1");
}

}  // namespace oarlock
