// Turns a piece of a file into rows. Each format only finds a row's values; RowBuilder does the
// rest.
#pragma once

#include "framework/data/piece_source.h"
#include "framework/data/row_builder.h"

namespace oarlock {

struct BadRow {
  int64_t line;  // within the piece, from 0
  std::string reason;
  std::string text;
};

// What became of one piece.
struct ParsedPiece {
  std::shared_ptr<RecordChunk> chunk;
  int file = 0;
  int64_t lines = 0;  // blank and bad ones too; records, in a binary file
  int64_t bytes = 0;
  int64_t values_dropped = 0;
  double seconds = 0;
  std::vector<BadRow> bad_rows;
  std::optional<BadRow> failure;  // ends the pass, whatever the budget
};

// One thread uses a parser at a time.
class RowParser {
 public:
  virtual ~RowParser() = default;
  // Counts the lines, and stops once there are more than `max_bad_rows` bad rows.
  virtual void Parse(const FilePiece& piece, int64_t max_bad_rows, RowBuilder& rows,
                     ParsedPiece& result) = 0;
};

// LF, CRLF or CR ends a line.
class LineParser : public RowParser {
 public:
  void Parse(const FilePiece& piece, int64_t max_bad_rows, RowBuilder& rows,
             ParsedPiece& result) override;

 protected:
  // Takes the first line of `text`, which may be blank, and returns its length. An Error rejects
  // it.
  virtual size_t ParseLine(std::string_view text, int64_t line, RowBuilder& rows) = 0;

  // Removes the first word, which blanks separate from the next. Empty if there is none.
  static std::string_view TakeWord(std::string_view& line);
  // Removes the leading `1 WORD` fields that the descriptor asks for. Returns how many there were.
  static size_t TakePrefixes(std::string_view& line, RowBuilder& rows);
};

// Without its line break.
std::string_view FirstLine(std::string_view text);
// The prefixes that a descriptor asks for, in their order.
std::vector<RowField> PrefixesOf(const FeedDesc& desc);
// Fails if it is a log key, but not 32 hex digits.
void AddPrefix(RowField field, std::string_view word, RowBuilder& rows);
[[noreturn]] void FailValue(const RowBuilder& rows, size_t slot, std::string_view word);

std::unique_ptr<RowParser> NewMultiSlotParser(const FeedDesc& desc);
// For the formats slot:value, value:slot and table.
std::unique_ptr<RowParser> NewWordParser(const FeedDesc& desc);

std::unique_ptr<RowParser> NewInstantParser();
// About `bytes` of whole records, which are added to `records`. Empty at the end of the file.
SharedBytes NextInstantRecords(InputFile& file, const FeedDesc& desc, size_t bytes,
                               int64_t& records);

// These load the descriptor's parser library, which then stays loaded.
std::unique_ptr<RowParser> NewPluginParser(const FeedDesc& desc, const Names& files);
bool PluginTakesWholeFiles(const FeedDesc& desc);

}  // namespace oarlock
