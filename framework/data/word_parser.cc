// Formats whose words carry no counts: `slot:value` pairs, and tables.
#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <deque>

#include "framework/data/row_parser.h"
#include "framework/data/word_values.h"

namespace oarlock {
namespace {

// One slot's WordRule.
class SlotWords {
 public:
  SlotWords(const FeedDesc& desc, size_t index)
      : slot_(&desc.slots[index]), index_(index), values_(*slot_) {}

  const FeedSlot& slot() const { return *slot_; }
  Names sources() const { return values_.sources(); }

  // An empty word is missing.
  void Add(std::string_view word, RowBuilder& rows) const {
    const std::string& separator = slot_->words.list_separator;
    if (word.empty()) return AddMissing(separator.empty() ? 1 : RowWidth(), rows);
    if (separator.empty()) return AddValue(word, rows);
    for (const std::string_view item : absl::StrSplit(word, separator[0], absl::SkipWhitespace()))
      AddValue(absl::StripAsciiWhitespace(item), rows);
  }

  void AddMissing(int64_t count, RowBuilder& rows) const {
    if (const std::optional<uint64_t>& missing = values_.missing()) {
      for (int64_t i = 0; i < count; ++i) rows.Add(kRowFields + index_, *missing);
    } else if (slot_->dense && slot_->used && !slot_->one_hot) {
      Fail(rows.SlotTitle(index_), R"( is dense, but a value is missing; missing: "0" fills it)");
    }
  }

  // The values that a row must bring.
  int64_t RowWidth() const {
    return slot_->dense && !slot_->one_hot ? std::max<int64_t>(slot_->width(), 1) : 1;
  }

 private:
  void AddValue(std::string_view word, RowBuilder& rows) const {
    if (!slot_->used && slot_->name != rows.desc().uid_slot) return;
    uint64_t value = 0;
    if (!values_.Convert(word, value)) FailValue(rows, index_, word);
    rows.Add(kRowFields + index_, value);
  }

  const FeedSlot* slot_;
  size_t index_;
  WordValues values_;
};

std::vector<SlotWords> WordsOf(const FeedDesc& desc) {
  std::vector<SlotWords> slots;
  slots.reserve(desc.slots.size());
  for (size_t i = 0; i < desc.slots.size(); ++i) slots.emplace_back(desc, i);
  return slots;
}

class PairParser final : public LineParser {
 public:
  explicit PairParser(const FeedDesc& desc) : desc_(desc), slots_(WordsOf(desc)) {
    for (size_t i = 0; i < slots_.size(); ++i) {
      for (const std::string& name : slots_[i].sources()) by_name_[name].push_back(i);
    }
  }

 private:
  size_t ParseLine(std::string_view text, int64_t line, RowBuilder& rows) override {
    const std::string_view whole = FirstLine(text);
    if (whole.find_first_not_of(" \t") == std::string_view::npos) return whole.size();
    std::string_view rest = whole;
    rows.BeginRow();
    TakePrefixes(rest, rows);
    seen_.assign(slots_.size(), 0);
    const bool name_first = desc_.format == TextFormat::kSlotValue;
    std::string_view last_name;
    auto found = by_name_.end();
    for (std::string_view word; !(word = TakeWord(rest)).empty();) {
      const size_t colon = name_first ? word.find(':') : word.rfind(':');
      if (colon == std::string_view::npos)
        Fail(Quoted(word), " is not of the form ", name_first ? "slot:value" : "value:slot");
      std::string_view name = word.substr(0, colon);
      std::string_view value = word.substr(colon + 1);
      if (!name_first) std::swap(name, value);
      if (name.empty() || name != last_name) found = by_name_.find(last_name = name);
      if (found == by_name_.end()) {
        if (desc_.skip_unknown) continue;
        Fail(Quoted(word), " is for the slot ", Quoted(name),
             ", which the descriptor lacks; list it, or set skip_unknown");
      }
      for (const size_t slot : found->second) {
        slots_[slot].Add(value, rows);
        seen_[slot] = 1;
      }
    }
    for (size_t slot = 0; slot < slots_.size(); ++slot) {
      if (seen_[slot] == 0) slots_[slot].AddMissing(slots_[slot].RowWidth(), rows);
    }
    rows.EndRow(line);
    return whole.size();
  }

  const FeedDesc& desc_;
  std::vector<SlotWords> slots_;
  absl::flat_hash_map<std::string, std::vector<size_t>> by_name_;
  std::vector<uint8_t> seen_;
};

class TableParser final : public LineParser {
 public:
  explicit TableParser(const FeedDesc& desc) : desc_(desc), slots_(WordsOf(desc)) {
    if (desc.header) return;
    for (const RowField field : PrefixesOf(desc)) prefixes_.emplace_back(field, columns_++);
    for (const SlotWords& words : slots_) {
      const WordRule& rule = words.slot().words;
      const int64_t count = !rule.sources.empty()         ? std::ssize(rule.sources)
                            : rule.list_separator.empty() ? words.RowWidth()
                                                          : 1;
      for (int64_t i = 0; i < count; ++i) uses_.emplace_back(&words, columns_++);
    }
  }

  void Parse(const FilePiece& piece, int64_t max_bad_rows, RowBuilder& rows,
             ParsedPiece& result) override {
    if (piece.header != header_) Within("the header", [&] { MatchHeader(piece.header); });
    LineParser::Parse(piece, max_bad_rows, rows, result);
  }

 private:
  void MatchHeader(const std::string& header) {
    header_.clear();
    Split(header);
    columns_ = cells_.size();
    while (columns_ > 0 && cells_[columns_ - 1].empty()) --columns_;
    std::multimap<std::string_view, size_t> by_name;
    for (size_t i = 0; i < cells_.size(); ++i) by_name.emplace(cells_[i], i);
    const auto column = [&](const std::string& name) {
      const size_t count = by_name.count(name);
      if (count != 1) {
        Fail("it has ", count == 0 ? "no column " : "several columns ", Quoted(name),
             "; with the delimiter ", Quoted({&desc_.delimiter, 1}), " it reads ", Quoted(header));
      }
      return by_name.find(name)->second;
    };
    prefixes_.clear();
    uses_.clear();
    if (header.empty()) return;
    for (const RowField field : PrefixesOf(desc_)) {
      prefixes_.emplace_back(field, column(field == kIdField        ? "ins_id"
                                           : field == kContentField ? "content"
                                                                    : "logkey"));
    }
    for (const SlotWords& words : slots_) {
      if (!words.slot().used && words.slot().name != desc_.uid_slot) continue;
      for (const std::string& name : words.sources()) uses_.emplace_back(&words, column(name));
    }
    header_ = header;
  }

  // As spreadsheets write it: a quote inside is doubled. Returns the end of the cell, or null if
  // the quotes do not enclose all of it.
  const char* TakeQuoted(const char* open, const char* end) {
    const char* close = open + 1;
    while ((close = std::find(close, end, '"')) < end - 1 && close[1] == '"') close += 2;
    if (close == end) return nullptr;
    const char* after = close + 1;
    while (after != end && *after == ' ' && desc_.delimiter != ' ') ++after;
    if (after != end && *after != desc_.delimiter) return nullptr;
    std::string& cell = unquoted_.emplace_back(
        absl::StrReplaceAll(std::string_view(open + 1, close), {{"\"\"", "\""}}));
    const size_t size = cell.size();
    cell.append(kVectorSlack, '\0');
    cells_.push_back(absl::StripAsciiWhitespace({cell.data(), size}));
    return after;
  }

  void Split(std::string_view line) {
    cells_.clear();
    unquoted_.clear();
    const char delimiter = desc_.delimiter;
    for (const char* at = line.begin();; ++at) {
      while (at != line.end() && *at == ' ' && delimiter != ' ') ++at;
      const char* end = at != line.end() && *at == '"' ? TakeQuoted(at, line.end()) : nullptr;
      if (end == nullptr) {
        end = at;
        while (end != line.end() && *end != delimiter) ++end;
        cells_.push_back(absl::StripAsciiWhitespace({at, end}));
      }
      at = end;
      if (at == line.end()) return;
    }
  }

  size_t ParseLine(std::string_view text, int64_t line, RowBuilder& rows) override {
    const std::string_view whole = FirstLine(text);
    Split(whole);
    size_t filled = cells_.size();
    while (filled > 0 && cells_[filled - 1].empty()) --filled;
    if (filled == 0) return whole.size();
    // Tools that trim lines take away the tabs of empty last cells. With no tab left, the file more
    // likely has another delimiter.
    if (desc_.delimiter == '\t' && cells_.size() > 1 && cells_.size() < columns_)
      cells_.resize(columns_);
    if (cells_.size() < columns_ || (filled > columns_ && !desc_.skip_unknown)) {
      Fail("the line has ", cells_.size(), " cells separated by ", Quoted({&desc_.delimiter, 1}),
           ", but the ", desc_.header ? "header" : "descriptor", " has ", columns_);
    }
    rows.BeginRow();
    for (const auto& [field, column] : prefixes_) AddPrefix(field, cells_[column], rows);
    for (const auto& [words, column] : uses_) words->Add(cells_[column], rows);
    rows.EndRow(line);
    return whole.size();
  }

  const FeedDesc& desc_;
  std::vector<SlotWords> slots_;
  std::string header_;
  size_t columns_ = 0;
  std::vector<std::pair<RowField, size_t>> prefixes_;
  std::vector<std::pair<const SlotWords*, size_t>> uses_;
  std::vector<std::string_view> cells_;
  std::deque<std::string> unquoted_;
};

}  // namespace

std::unique_ptr<RowParser> NewWordParser(const FeedDesc& desc) {
  if (desc.format == TextFormat::kTable) return std::make_unique<TableParser>(desc);
  return std::make_unique<PairParser>(desc);
}

}  // namespace oarlock
