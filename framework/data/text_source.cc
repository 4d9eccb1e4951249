#include "framework/data/text_source.h"

#include <algorithm>

#include "framework/base/error.h"

namespace oarlock {
namespace {

// Small enough that a piece is still in the core's cache when it is parsed.
constexpr size_t kPieceBytes = size_t{256} << 10;

// The length of the whole lines. A CR at the very end may be half of a CRLF, so it does not count.
size_t WholeLines(std::string_view text) {
  return text.substr(0, text.size() - (text.ends_with('\r') ? 1 : 0)).find_last_of("\r\n") + 1;
}

std::string_view StartOfFile(std::string_view text) {
  Require(!text.starts_with("\x1f\x8b") && !text.starts_with("\x28\xb5\x2f\xfd") && !text.starts_with("PK\3\4"),
          "the file is compressed; unpack it first");
  return WithoutByteOrderMark(text);
}

}  // namespace

bool TextSource::Next(TextPiece& piece) {
  const bool first = !file_;
  if (first) {
    if (current_ + 1 == std::ssize(files_)) return false;
    file_.emplace(files_[++current_], "rb");
  }
  std::vector<char>& storage = piece.storage;
  size_t size = carry_.size();
  size_t whole = 0;
  while (whole == 0 && file_) {
    Require(size <= kMaxLineBytes, files_[current_], ": a line is longer than the limit of ",
            kMaxLineBytes >> 20, " MiB");
    const size_t step = std::max(kPieceBytes, size);
    storage.resize(std::max(storage.size(), size + step + 1 + TextPiece::kPadding));
    const size_t got = file_->Read(storage.data() + size, step);
    size += got;
    if (got < step) file_.reset();
    std::ranges::copy(carry_, storage.begin());
    whole = WholeLines({storage.data(), size});
  }
  if (!file_) {
    if (whole < size || size == 0) storage[size++] = '\n';
    whole = size;
  }
  carry_.assign(storage.data() + whole, size - whole);
  piece.file = current_;
  piece.text = {storage.data(), whole};
  if (first) piece.text = Within(files_[current_], [&] { return StartOfFile(piece.text); });
  return true;
}

}  // namespace oarlock
