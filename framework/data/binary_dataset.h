// Oarlock's own data file: chunks of the record store as they lie in memory, so that it is mapped
// and not parsed. docs/formats.md gives the layout.
#pragma once

#include "framework/data/row_parser.h"

namespace oarlock {

inline constexpr std::string_view kDatasetMagic = "\x89OARSET\n";
inline constexpr uint32_t kDatasetVersion = 1;

// Which of a file's columns a reader wants.
struct DatasetLayout {
  size_t stored_columns = 0;
  std::vector<size_t> columns;
};

// The descriptor inside a file; nothing unless that is a binary dataset.
std::optional<FeedDesc> StoredFeedDesc(const std::string& file);

// Fails unless the file has each of the used slots and prefixes of `desc`.
std::shared_ptr<const DatasetLayout> ReadDatasetHeader(InputFile& file, const FeedDesc& desc);
// Adds its rows to `rows`. Empty at the end, which it checks against that count.
SharedBytes NextDatasetChunk(InputFile& file, int64_t& rows);
// Checks a chunk. It is used where it lies, unless the descriptor's rules change its rows.
void OpenDatasetChunk(const FilePiece& piece, RowBuilder& rows, ParsedPiece& result);

class DatasetWriter {
 public:
  // Every slot of `desc` is stored.
  DatasetWriter(File& file, const FeedDesc& desc);
  void Write(const RecordChunk& chunk);
  void Finish();

 private:
  void WriteBlock(uint64_t rows, std::string_view payload);

  File& file_;
  uint64_t rows_ = 0;
};

}  // namespace oarlock
