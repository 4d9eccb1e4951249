#include "framework/data/piece_source.h"

#include <algorithm>

#include "framework/base/causes.h"
#include "framework/data/binary_dataset.h"
#include "framework/data/row_parser.h"

namespace oarlock {
namespace {

// Small enough to stay in a core's cache, and large enough that a column holds dozens of rows.
size_t PieceBytes(const FeedDesc& desc) {
  return std::clamp<size_t>(desc.slots.size(), 96, 512) << 10;
}

// A short line can become a wide row: absent slots have cells too, and dense ones are filled in. A
// piece has at most this many lines, so that its rows take a few dozen megabytes.
size_t MostLines(const FeedDesc& desc) {
  constexpr size_t kPieceCells = size_t{4} << 20;
  size_t cells = 1;
  for (const FeedSlot& slot : desc.slots) {
    if (desc.format != TextFormat::kMultiSlot || !desc.parser_library.empty()) ++cells;
    if (slot.one_hot || slot.words.missing) cells += std::max<int64_t>(slot.width(), 0);
  }
  return std::max<size_t>(kPieceCells / cells, 1);
}

// The length of the first `count` of these whole lines.
size_t FirstLines(std::string_view lines, size_t count) {
  if (lines.size() <= 2 * count) return lines.size();  // a row takes two bytes or more
  std::string_view rest = lines;
  for (; count > 0 && !rest.empty(); --count) TakeLine(rest);
  return lines.size() - rest.size();
}

// The length of the whole lines. A CR at the very end may be half of a CRLF, so it does not count.
size_t WholeLines(std::string_view text) {
  return text.substr(0, text.size() - (text.ends_with('\r') ? 1 : 0)).find_last_of("\r\n") + 1;
}

}  // namespace

std::string_view TakeLine(std::string_view& lines) {
  const std::string_view line = FirstLine(lines);
  lines.remove_prefix(line.size());
  lines.remove_prefix(lines.starts_with("\r\n") ? 2 : 1);
  return line;
}

PieceSource::PieceSource(const FeedDesc& desc, const Names& files, Cut cut, bool allow_exec)
    : desc_(desc),
      files_(files),
      cut_(cut),
      allow_exec_(allow_exec),
      piece_bytes_(PieceBytes(desc)),
      most_lines_(MostLines(desc)) {}

void PieceSource::Open() {
  file_.emplace(files_[current_], desc_.pipe_command, allow_exec_, cancelled_);
  layout_ = file_->StartsWith(kDatasetMagic) ? ReadDatasetHeader(*file_, desc_) : nullptr;
  rows_ = 0;
  at_start_ = true;
  header_.clear();
}

// The header becomes a blank line, so that the lines after it keep their numbers.
void PieceSource::TakeHeader(std::span<char> text) {
  const std::string_view lines(text.data(), text.size());
  const size_t word = lines.find_first_not_of(Cat(" \t\r\n", desc_.delimiter));
  if (word == std::string_view::npos) return;
  const size_t begin = lines.find_last_of("\r\n", word) + 1;
  header_ = lines.substr(begin, lines.find_first_of("\r\n", word) - begin);
  std::ranges::fill(text.subspan(begin, header_.size()), ' ');
}

PieceSource::Result PieceSource::NextLines(FilePiece& piece) {
  size_t size = carry_.size();
  const auto reserve = [&](size_t bytes) {
    piece.storage.resize(std::max(piece.storage.size(), bytes + 2 * kVectorSlack + 1));
    return piece.storage.data() + kVectorSlack;
  };
  char* text = reserve(size);
  std::ranges::copy(carry_, text);
  size_t whole = WholeLines(carry_);
  bool ended = false;
  while (!ended && (whole == 0 || size < piece_bytes_)) {
    Require(size <= kMaxLineBytes, "a line is longer than the limit of ", kMaxLineBytes >> 20,
            " MiB");
    const size_t step = size < piece_bytes_ ? piece_bytes_ - size : piece_bytes_;
    text = reserve(size + step);
    const std::optional<size_t> got = file_->Read(text + size, step);
    if (!got && (whole > 0 || size < piece_bytes_)) break;
    ended = got == 0;
    const size_t from = size - (size > 0 ? 1 : 0);
    size += got.value_or(0);
    if (const size_t more = WholeLines({text + from, size - from}); more > 0) whole = from + more;
  }
  if (ended) {
    if (whole < size) text[size++] = '\n';
    whole = size;
  }
  whole = FirstLines({text, whole}, most_lines_);
  carry_.assign(text + whole, size - whole);
  if (whole == 0) return ended ? Result::kEnd : Result::kSilent;
  if (std::exchange(at_start_, false)) {
    const size_t mark = whole - WithoutByteOrderMark({text, whole}).size();
    text += mark;
    whole -= mark;
  }
  text[-1] = '\n';
  if (desc_.header && header_.empty()) TakeHeader({text, whole});
  piece.header = header_;
  piece.bytes = {text, whole};
  if (ended && carry_.empty()) file_.reset();
  return Result::kPiece;
}

PieceSource::Result PieceSource::NextInFile(FilePiece& piece) {
  piece.file = current_;
  piece.layout = layout_;
  piece.owner.reset();
  if (!layout_ && cut_ == Cut::kLines) return NextLines(piece);
  SharedBytes taken;
  if (layout_) {
    taken = NextDatasetChunk(*file_, rows_);
  } else if (cut_ == Cut::kInstantRecords) {
    taken = NextInstantRecords(*file_, desc_, piece_bytes_, rows_);
  } else {
    taken = file_->Peek(kMaxWholeFileBytes + 1);
    Require(taken.bytes.size() <= kMaxWholeFileBytes, "a parser of whole files is limited to ",
            kMaxWholeFileBytes >> 20, " MiB");
    file_->Skip(taken.bytes.size());
  }
  piece.bytes = taken.bytes;
  piece.owner = std::move(taken.owner);
  return piece.bytes.empty() ? Result::kEnd : Result::kPiece;
}

PieceSource::Result PieceSource::Next(FilePiece& piece) {
  while (file_ || current_ + 1 < std::ssize(files_)) {
    if (!file_) ++current_;
    const Result result = WhileReading(files_[current_], [&] {
      if (!file_) Open();
      return NextInFile(piece);
    });
    if (result != Result::kEnd) return result;
    file_.reset();
  }
  return Result::kEnd;
}

double PieceSource::progress() const {
  if (files_.empty()) return 1;
  return (current_ + (file_ ? file_->progress() : 1)) / static_cast<double>(files_.size());
}

}  // namespace oarlock
