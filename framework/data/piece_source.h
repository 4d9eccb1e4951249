// Cuts files into pieces of whole rows, so that even one file can be parsed in parallel.
#pragma once

#include <optional>

#include "framework/data/input_file.h"

namespace oarlock {

inline constexpr size_t kMaxLineBytes = size_t{256} << 20;
inline constexpr size_t kMaxWholeFileBytes = size_t{1} << 30;

struct DatasetLayout;

struct FilePiece {
  int file = 0;  // index into the source's files
  // Lines end with a line break and follow one, and have kVectorSlack readable bytes on both sides.
  std::string_view bytes;
  std::string header;                           // of a table
  std::shared_ptr<const DatasetLayout> layout;  // set for a chunk of a binary dataset
  std::shared_ptr<const void> owner;
  std::vector<char> storage;
};

// Takes the first of a piece's lines, and returns it without its line break.
std::string_view TakeLine(std::string_view& lines);

class PieceSource {
 public:
  enum class Cut : uint8_t { kLines, kInstantRecords, kWholeFiles };
  enum class Result : uint8_t { kPiece, kSilent, kEnd };

  // The first two arguments must outlive the source.
  PieceSource(const FeedDesc& desc, const Names& files, Cut cut, bool allow_exec);

  // A piece never spans files. kSilent means that the input has nothing for now.
  Result Next(FilePiece& piece);
  double progress() const;
  void Cancel() { cancelled_ = true; }

 private:
  void Open();
  Result NextInFile(FilePiece& piece);
  Result NextLines(FilePiece& piece);
  void TakeHeader(std::span<char> text);

  const FeedDesc& desc_;
  const Names& files_;
  Cut cut_;
  bool allow_exec_;
  size_t piece_bytes_;
  size_t most_lines_;
  std::atomic<bool> cancelled_ = false;
  int current_ = -1;
  std::optional<InputFile> file_;
  std::shared_ptr<const DatasetLayout> layout_;
  int64_t rows_ = 0;  // of a binary dataset, so far
  bool at_start_ = false;
  std::string header_;
  std::string carry_;  // what was read beyond the last piece
};

}  // namespace oarlock
