// Cuts files into pieces of whole lines, so that even one file can be parsed in parallel.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/files.h"

namespace oarlock {

inline constexpr size_t kMaxLineBytes = size_t{256} << 20;

struct TextPiece {
  // The parser may read this far past the end of the text.
  static constexpr size_t kPadding = 32;

  int file = 0;           // index into the source's files
  std::string_view text;  // ends with a line break
  std::vector<char> storage;
};

class TextSource {
 public:
  explicit TextSource(std::vector<std::string> files) : files_(std::move(files)) {}

  // False when every file has been read. A piece never spans files.
  bool Next(TextPiece& piece);
  const std::vector<std::string>& files() const { return files_; }

 private:
  std::vector<std::string> files_;
  int current_ = -1;
  std::optional<File> file_;
  std::string carry_;  // the start of a line that the last piece cut
};

}  // namespace oarlock
