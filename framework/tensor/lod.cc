#include "framework/tensor/lod.h"

#include <algorithm>
#include <numeric>

#include "framework/base/dims.h"
#include "framework/base/error.h"

namespace oarlock {
namespace {

// Adds sequences `range` of `level`, and all below them, to `to`. Returns their rows.
LoD::Range AppendSequences(const LoD& from, int level, LoD::Range range, std::vector<Offsets>& to) {
  for (Offsets& target : to) {
    const Offsets& source = from[level++];
    const int64_t shift = target.back() - source[range.begin];
    for (int64_t i = range.begin; i < range.end; ++i) target.push_back(source[i + 1] + shift);
    range = {source[range.begin], source[range.end]};
  }
  return range;
}

void RequireSequences(const LoD& lod, int level, int64_t begin, int64_t end) {
  Require(0 <= begin && begin <= end && end <= lod.Sequences(level), "sequences [", begin, ", ",
          end, ") are not among the ", lod.Sequences(level), " of LoD level ", level);
}

}  // namespace

Offsets OffsetsFromLengths(std::span<const int64_t> lengths) {
  Offsets offsets(lengths.size() + 1);
  for (size_t i = 0; i < lengths.size(); ++i) {
    Require(lengths[i] >= 0, "sequence ", i, " has the negative length ", lengths[i]);
    offsets[i + 1] = DimAdd(offsets[i], lengths[i]);
  }
  return offsets;
}

std::vector<int64_t> LengthsFromOffsets(std::span<const int64_t> offsets) {
  std::vector<int64_t> lengths;
  for (size_t i = 1; i < offsets.size(); ++i) lengths.push_back(offsets[i] - offsets[i - 1]);
  return lengths;
}

LoD::LoD(std::vector<Offsets> levels) {
  for (size_t level = 0; level < levels.size(); ++level) {
    const Offsets& offsets = levels[level];
    Require(!offsets.empty() && offsets[0] == 0, "LoD level ", level,
            " must start at 0: it holds offsets, not lengths");
    const auto drop = std::ranges::is_sorted_until(offsets);
    if (drop != offsets.end()) {
      Fail("LoD level ", level, " falls from ", drop[-1], " to ", *drop, " at position ",
           drop - offsets.begin());
    }
    if (level > 0) {
      Require(levels[level - 1].back() == std::ssize(offsets) - 1, "LoD level ", level - 1,
              " ends at ", levels[level - 1].back(), ", but level ", level, " has ",
              offsets.size() - 1, " sequences");
    }
  }
  if (!levels.empty()) levels_ = std::make_shared<std::vector<Offsets>>(std::move(levels));
}

LoD LoD::OneLevel(Offsets offsets) {
  std::vector<Offsets> levels;
  levels.push_back(std::move(offsets));
  return LoD(std::move(levels));
}

LoD LoD::FromLengths(const std::vector<std::vector<int64_t>>& lengths) {
  std::vector<Offsets> levels;
  levels.reserve(lengths.size());
  for (const auto& level : lengths) levels.push_back(OffsetsFromLengths(level));
  return LoD(std::move(levels));
}

LoD LoD::Unknown(int levels) {
  LoD lod;
  if (levels > 0) lod.levels_ = std::make_shared<std::vector<Offsets>>(levels);
  return lod;
}

void LoD::FailLevel(int level) const {
  Fail("there is no level ", level, " in a LoD of ", levels(), " levels");
}

int64_t LoD::rows() const { return known() ? finest().back() : kUnknown; }

LoD::Range LoD::RowRange(int level, int64_t sequence) const {
  RequireSequences(*this, level, sequence, sequence + 1);
  Range range{sequence, sequence + 1};
  for (int below = level < 0 ? level + levels() : level; below < levels(); ++below) {
    range = {(*this)[below][range.begin], (*this)[below][range.end]};
  }
  return range;
}

std::vector<Offsets> LoD::Absolute() const {
  std::vector<Offsets> absolute = ToVectors();
  for (int level = levels() - 2; level >= 0; --level) {
    for (int64_t& offset : absolute[level]) offset = absolute[level + 1][offset];
  }
  return absolute;
}

LoD LoD::SliceLevels(int first, int last) const {
  Require(0 <= first && first <= last && last <= levels(), "levels [", first, ", ", last,
          ") are not among the ", levels(), " of this LoD");
  if (first == last) return {};
  if (last - first == levels()) return *this;
  if (!known()) return Unknown(last - first);
  return LoD({levels_->begin() + first, levels_->begin() + last});
}

std::pair<LoD, LoD::Range> LoD::SubRange(int level, int64_t begin, int64_t end) const {
  RequireSequences(*this, level, begin, end);
  if (level < 0) level += levels();
  std::vector<Offsets> part(levels() - level, Offsets{0});
  const Range rows = AppendSequences(*this, level, {begin, end}, part);
  return {LoD(std::move(part)), rows};
}

LoD LoD::AppendLevel(Offsets finer) const {
  if (!known()) return Unknown(levels() + 1);
  std::vector<Offsets> deeper = ToVectors();
  deeper.push_back(std::move(finer));
  return LoD(std::move(deeper));
}

std::pair<LoD, std::vector<int64_t>> LoD::Gather(std::span<const int64_t> sequences) const {
  std::vector<Offsets> gathered(levels(), Offsets{0});
  std::vector<int64_t> rows;
  for (int64_t sequence : sequences) {
    RequireSequences(*this, 0, sequence, sequence + 1);
    const Range range = AppendSequences(*this, 0, {sequence, sequence + 1}, gathered);
    for (int64_t row = range.begin; row < range.end; ++row) rows.push_back(row);
  }
  return {LoD(std::move(gathered)), std::move(rows)};
}

std::pair<LoD, std::vector<int64_t>> LoD::Expand(std::span<const int64_t> repeats) const {
  Require(std::ssize(repeats) == Sequences(0), "there are ", repeats.size(), " repeat counts for ",
          Sequences(0), " sequences");
  std::vector<int64_t> sequences;
  for (int64_t i = 0; i < std::ssize(repeats); ++i) {
    Require(repeats[i] >= 0, "sequence ", i, " cannot be repeated ", repeats[i], " times");
    sequences.insert(sequences.end(), repeats[i], i);
  }
  return Gather(sequences);
}

LoD LoD::Concat(std::span<const LoD> parts) {
  const int depth = parts.empty() ? 0 : parts[0].levels();
  std::vector<Offsets> joined(depth, Offsets{0});
  for (const LoD& part : parts) {
    Require(part.levels() == depth, "cannot join a LoD of ", part.levels(), " levels to one of ",
            depth);
    if (!part.known()) return part;
    if (depth > 0) AppendSequences(part, 0, {0, part.Sequences(0)}, joined);
  }
  return LoD(std::move(joined));
}

std::string ToString(const LoD& lod) {
  constexpr size_t kShown = 6;
  std::vector<std::string> levels;
  for (int level = 0; level < lod.levels(); ++level) {
    const std::span offsets(lod[level]);
    levels.push_back(offsets.empty() ? "?"
                     : offsets.size() <= 2 * kShown
                         ? Cat(offsets)
                         : Cat('[', Join(offsets.first(kShown)), ", ..., ", offsets.back(), ']'));
  }
  return Cat(levels);
}

}  // namespace oarlock
