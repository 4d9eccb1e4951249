// Level of detail: how a tensor's rows divide into sequences, and those into larger groups.
//
// Levels run from coarse to fine. Each is a list of offsets that starts at 0 and never decreases;
// its last offset is the number of sequences in the next level or, in the finest, of rows. A LoD is
// checked when it is made, and is then immutable and cheap to share.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace oarlock {

using Offsets = std::vector<int64_t>;

Offsets OffsetsFromLengths(std::span<const int64_t> lengths);
std::vector<int64_t> LengthsFromOffsets(std::span<const int64_t> offsets);

class LoD {
 public:
  // Half-open.
  struct Range {
    int64_t begin = 0;
    int64_t end = 0;
    int64_t size() const { return end - begin; }
    bool operator==(const Range&) const = default;
  };

  LoD() = default;
  explicit LoD(std::vector<Offsets> levels);
  static LoD OneLevel(Offsets offsets);
  static LoD FromLengths(const std::vector<std::vector<int64_t>>& lengths);
  // For the static check: the depth is known, and the offsets are not.
  static LoD Unknown(int levels);

  int levels() const { return levels_ ? static_cast<int>(levels_->size()) : 0; }
  bool empty() const { return !levels_; }
  bool known() const { return !levels_ || !levels_->front().empty(); }
  // A negative level counts from the finest. Offsets point into the next level.
  const Offsets& operator[](int level) const {
    const int index = level < 0 ? level + levels() : level;
    if (index < 0 || index >= levels()) [[unlikely]] {
      FailLevel(level);
    }
    return (*levels_)[index];
  }
  const Offsets& finest() const { return (*this)[-1]; }
  std::vector<Offsets> ToVectors() const { return levels_ ? *levels_ : std::vector<Offsets>(); }

  // These two are kUnknown if the offsets are.
  int64_t Sequences(int level) const { return std::ssize((*this)[level]) - 1; }
  int64_t rows() const;

  // The rows of one sequence.
  Range RowRange(int level, int64_t sequence) const;
  // Every level's offsets in rows.
  std::vector<Offsets> Absolute() const;

  // Levels [first, last). If finer ones are dropped, the last one kept counts their sequences.
  LoD SliceLevels(int first, int last) const;
  // Sequences [begin, end) of `level`, with the levels below, and the rows that they cover.
  std::pair<LoD, Range> SubRange(int level, int64_t begin, int64_t end) const;
  // Only the first `count` top-level sequences.
  LoD Shrink(int64_t count) const { return SubRange(0, 0, count).first; }
  // With a finer level, which divides what were rows.
  LoD AppendLevel(Offsets finer) const;
  // Top-level sequences in the given order, any number of times each, and their rows.
  std::pair<LoD, std::vector<int64_t>> Gather(std::span<const int64_t> sequences) const;
  // Top-level sequence i repeated repeats[i] times, and the rows that this takes.
  std::pair<LoD, std::vector<int64_t>> Expand(std::span<const int64_t> repeats) const;
  // The sequences of each part in turn. All have the same depth.
  static LoD Concat(std::span<const LoD> parts);

  // Keeps the offsets alive.
  std::shared_ptr<const void> owner() const { return levels_; }

  friend bool operator==(const LoD& a, const LoD& b) {
    return a.levels_ == b.levels_ || (a.levels_ && b.levels_ && *a.levels_ == *b.levels_);
  }

 private:
  [[noreturn]] void FailLevel(int level) const;

  std::shared_ptr<const std::vector<Offsets>> levels_;
};

// Long levels are cut short.
std::string ToString(const LoD& lod);

}  // namespace oarlock
