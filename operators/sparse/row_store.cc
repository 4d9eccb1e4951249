#include "operators/sparse/row_store.h"

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "framework/base/error.h"

namespace oarlock {
namespace {

constexpr int kSlots = 12;
constexpr uint64_t kBuckets = 256;  // in a segment
constexpr int64_t kLine = 64;
constexpr int64_t kSegmentBytes = kBuckets * kLine;
constexpr uint32_t kMostEntries = kBuckets * kSlots * 85 / 100;
constexpr uint32_t kMostDepth = 24;
constexpr int64_t kAhead = 16;

uint64_t Hash(uint64_t id) {
  id = (id ^ id >> 32) * 0xd6e8feb86659fd93;
  id = (id ^ id >> 32) * 0xd6e8feb86659fd93;
  return id ^ id >> 32;
}

// Never 0, which marks a free slot.
uint8_t TagOf(uint64_t hash) { return std::max<uint8_t>(hash >> 8, 1); }

// Twice as dense at one end as at the other, so that segments fill at different times. Otherwise
// they would all split together, and the index would then be half empty.
uint64_t PositionOf(uint64_t hash) {
  const uint64_t u = hash >> 32;
  return (2 * u + (u * u >> 32)) / 3;
}

// The share of all hashes whose position is lower.
double ShareBelow(uint64_t position) {
  return std::sqrt(1 + 3 * 0x1p-32 * static_cast<double>(position)) - 1;
}

}  // namespace

struct RowStore::Bucket {
  // A bit for each slot with this tag.
  uint32_t Match(uint8_t tag) const {
    namespace hn = hwy::HWY_NAMESPACE;
    const hn::FixedTag<uint8_t, 16> d;
    const auto head = hn::Load(d, reinterpret_cast<const uint8_t*>(this));
    return hn::BitsFromMask(d, hn::Eq(head, hn::Set(d, tag))) % (1U << kSlots);
  }

  uint8_t tags[kSlots];
  uint32_t passed;  // entries that found it full, and lie further on
  uint32_t rows[kSlots];
};

RowStore::RowStore(int64_t width) : stride_(StrideFor(width)) {
  static_assert(sizeof(Bucket) == kLine);
  buckets_->Reserve(kSegmentBytes);
}

RowStore::RowStore(int64_t width, std::shared_ptr<Pages> file, std::string_view records)
    : RowStore(width) {
  memory_ = std::move(file);
  mapped_ = true;
  base_ = memory_->data() + (records.begin() - memory_->data());
  rows_ = std::ssize(records) / stride_;
  Index(0);
}

int64_t RowStore::bytes() const {
  return rows_ * stride_ + std::ssize(segments_) * (kSegmentBytes + int64_t{sizeof(Segment)}) +
         std::ssize(directory_) * int64_t{sizeof(uint32_t)};
}

uint32_t RowStore::SegmentOf(uint64_t hash) const {
  return directory_[PositionOf(hash) >> (32 - depth_)];
}

RowStore::Bucket& RowStore::BucketAt(uint32_t segment, uint64_t index) const {
  return reinterpret_cast<Bucket*>(buckets_->data())[segment * kBuckets + index % kBuckets];
}

void RowStore::Prefetch(int64_t row) const {
  const char* start = record(row);
  for (int64_t at = 0; at < stride_; at += kLine) __builtin_prefetch(start + at);
  __builtin_prefetch(start + stride_ - 1);
}

// Three rounds, so that the cache misses of a round overlap: the buckets, the records, the answer.
void RowStore::Find(std::span<const int64_t> ids, int64_t* rows) const {
  std::array<uint64_t, kBlock> hashes;    // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::array<uint32_t, kBlock> segments;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (size_t i = 0; i < ids.size(); ++i) {
    hashes[i] = Hash(ids[i]);
    segments[i] = SegmentOf(hashes[i]);
    __builtin_prefetch(&BucketAt(segments[i], hashes[i]));
  }
  for (size_t i = 0; i < ids.size(); ++i) {
    const Bucket& bucket = BucketAt(segments[i], hashes[i]);
    const uint32_t slots = bucket.Match(TagOf(hashes[i]));
    rows[i] = slots != 0 ? int64_t{bucket.rows[std::countr_zero(slots)]} : kAbsent;
    if (slots != 0) {
      Prefetch(rows[i]);
    } else if (bucket.passed != 0) {
      __builtin_prefetch(&BucketAt(segments[i], hashes[i] + 1));
    }
  }
  const auto search = [&](size_t i) -> int64_t {
    for (uint64_t step = 0; step < kBuckets; ++step) {
      const Bucket& bucket = BucketAt(segments[i], hashes[i] + step);
      for (uint32_t slots = bucket.Match(TagOf(hashes[i])); slots != 0; slots &= slots - 1) {
        const uint32_t row = bucket.rows[std::countr_zero(slots)];
        if (id(row) == ids[i]) return row;
      }
      if (bucket.passed == 0) break;
    }
    return kAbsent;
  };
  for (size_t i = 0; i < ids.size(); ++i) {
    if (rows[i] == kAbsent || id(rows[i]) != ids[i]) rows[i] = search(i);
  }
}

int64_t RowStore::Extend(int64_t count) {
  Require(rows_ + count <= UINT32_MAX, "one process holds at most ", UINT32_MAX,
          " rows of a table");
  memory_->Reserve((rows_ + count) * stride_);
  base_ = memory_->data();
  return std::exchange(rows_, rows_ + count);
}

void RowStore::Index(int64_t first) {
  if (first == 0) SplitAheadOf(rows_);
  for (int64_t row = first; row < rows_; ++row) {
    if (row + kAhead < rows_) {
      const uint64_t later = Hash(id(row + kAhead));
      __builtin_prefetch(&BucketAt(SegmentOf(later), later), 1);
    }
    const uint64_t hash = Hash(id(row));
    while (segments_[SegmentOf(hash)].entries == kMostEntries) Split(SegmentOf(hash));
    Put(hash, row);
  }
}

void RowStore::Put(uint64_t hash, int64_t row) {
  const uint32_t segment = SegmentOf(hash);
  uint64_t index = hash;
  while (BucketAt(segment, index).Match(0) == 0) ++BucketAt(segment, index++).passed;
  Bucket& bucket = BucketAt(segment, index);
  const int slot = std::countr_zero(bucket.Match(0));
  bucket.tags[slot] = TagOf(hash);
  bucket.rows[slot] = row;
  ++segments_[segment].entries;
}

void RowStore::Repoint(int64_t row, int64_t moved) {
  const uint64_t hash = Hash(id(row));
  const uint32_t segment = SegmentOf(hash);
  for (uint64_t index = hash;; ++index) {
    Bucket& bucket = BucketAt(segment, index);
    for (uint32_t slots = bucket.Match(TagOf(hash)); slots != 0; slots &= slots - 1) {
      const int slot = std::countr_zero(slots);
      if (bucket.rows[slot] != row) continue;
      bucket.rows[slot] = moved;
      if (moved != kAbsent) return;
      bucket.tags[slot] = 0;
      --segments_[segment].entries;
      return;
    }
    if (moved == kAbsent) --bucket.passed;
  }
}

void RowStore::Split(uint32_t segment) {
  const uint32_t depth = segments_[segment].depth + 1;
  Require(depth <= kMostDepth, "too many ids of the table have nearly the same hash");
  if (depth > depth_) {
    directory_.resize(2 * directory_.size());
    for (size_t i = directory_.size(); i-- > 0;) directory_[i] = directory_[i / 2];
    depth_ = depth;
  }
  buckets_->Reserve((segments_.size() + 1) * kSegmentBytes);
  std::array<uint32_t, kMostEntries> rows{};
  int64_t count = 0;
  for (uint64_t index = 0; index < kBuckets; ++index) {
    Bucket& bucket = BucketAt(segment, index);
    for (int slot = 0; slot < kSlots; ++slot) {
      if (bucket.tags[slot] != 0) rows[count++] = bucket.rows[slot];
    }
    bucket = {};
  }
  const uint32_t start = segments_[segment].start;
  const uint32_t middle = start + (1U << (32 - depth));
  std::fill_n(directory_.begin() + (middle >> (32 - depth_)), 1U << (depth_ - depth),
              segments_.size());
  segments_[segment] = {0, depth, start};
  segments_.push_back({0, depth, middle});
  for (int64_t i = 0; i < count; ++i) {
    if (i + kAhead < count) __builtin_prefetch(record(rows[i + kAhead]));
    Put(Hash(id(rows[i])), rows[i]);
  }
}

// Splitting a segment costs nothing while it is empty.
void RowStore::SplitAheadOf(int64_t rows) {
  const auto expected = [&](const Segment& segment) {
    const uint64_t end = segment.start + (uint64_t{1} << (32 - segment.depth));
    return static_cast<double>(rows) * (ShareBelow(end) - ShareBelow(segment.start));
  };
  for (uint32_t segment = 0; segment < segments_.size(); ++segment) {
    while (expected(segments_[segment]) > kMostEntries) Split(segment);
  }
}

void RowStore::Erase(std::vector<int64_t> rows) {
  std::ranges::sort(rows, std::greater());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) Prefetch(rows[i + kAhead]);
    Repoint(rows[i], kAbsent);
    if (rows[i] == --rows_) continue;
    Repoint(rows_, rows[i]);
    std::memcpy(record(rows[i]), record(rows_), stride_);
  }
}

// One pass, which holds at most twice the rows that are wanted.
std::vector<int64_t> RowStore::Lowest(int64_t count) const {
  struct Entry {
    bool operator<(const Entry& other) const {
      return score != other.score ? score < other.score : id < other.id;
    }
    uint64_t id;
    float score;
    uint32_t row;
  };
  std::vector<Entry> kept;
  kept.reserve(2 * count + 1);
  Entry limit{UINT64_MAX, INFINITY, 0};
  const auto trim = [&] {
    if (std::ssize(kept) <= count) return;
    std::nth_element(kept.begin(), kept.begin() + count, kept.end());
    limit = kept[count];
    kept.resize(count);
  };
  for (int64_t row = 0; row < rows_; ++row) {
    const Entry entry{static_cast<uint64_t>(id(row)), score(row), static_cast<uint32_t>(row)};
    if (entry < limit) kept.push_back(entry);
    if (std::ssize(kept) > 2 * count) trim();
  }
  trim();
  std::vector<int64_t> rows(kept.size());
  std::ranges::transform(kept, rows.begin(), &Entry::row);
  return rows;
}

}  // namespace oarlock
