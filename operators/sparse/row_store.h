// Records without gaps, each an id, a score and some floats, and an index from ids to them.
//
// The index is an extendible hash: a full segment of 16 KiB splits alone, so growth never pauses
// for long and frees nothing. A bucket is one cache line, and holds a byte of each hash and the
// row, but not the id. That makes about 9 bytes a row.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "operators/sparse/pages.h"

namespace oarlock {

class RowStore {
 public:
  static constexpr int64_t kAbsent = -1;
  static constexpr int64_t kHeadBytes = sizeof(int64_t) + sizeof(float);
  static constexpr int64_t kMostIndexBytes = 12;  // for each row, beyond the first few thousand
  static constexpr int64_t kBlock = 128;          // the ids whose records a cache holds at once

  static int64_t StrideFor(int64_t width) { return kHeadBytes + width * int64_t{sizeof(float)}; }
  static int64_t IdIn(const char* record) {
    int64_t id = 0;
    std::memcpy(&id, record, sizeof(id));
    return id;
  }

  explicit RowStore(int64_t width);
  // Over records in a file, which must then not be changed.
  RowStore(int64_t width, std::shared_ptr<Pages> file, std::string_view records);

  int64_t rows() const { return rows_; }
  int64_t stride() const { return stride_; }
  int64_t bytes() const;
  bool mapped() const { return mapped_; }

  // These addresses hold until the next Extend or Erase.
  char* record(int64_t row) const { return base_ + row * stride_; }
  int64_t id(int64_t row) const { return IdIn(record(row)); }
  float& score(int64_t row) const {
    return *reinterpret_cast<float*>(record(row) + sizeof(int64_t));
  }
  float* values(int64_t row) const { return reinterpret_cast<float*>(record(row) + kHeadBytes); }
  void Prefetch(int64_t row) const;

  // The row of each of at most kBlock ids, or kAbsent. It starts to fetch those records.
  void Find(std::span<const int64_t> ids, int64_t* rows) const;

  // Adds records of any contents, and returns the first. Give them new ids, then call Index.
  int64_t Extend(int64_t count);
  void Index(int64_t first);
  // The last records move into the gaps.
  void Erase(std::vector<int64_t> rows);
  // The `count` rows with the lowest scores; of equals, those with the lowest ids.
  std::vector<int64_t> Lowest(int64_t count) const;

 private:
  struct Bucket;
  struct Segment {
    uint32_t entries = 0;
    uint32_t depth = 0;  // the leading bits of a position that its ids share
    uint32_t start = 0;  // its lowest position
  };

  uint32_t SegmentOf(uint64_t hash) const;
  Bucket& BucketAt(uint32_t segment, uint64_t index) const;
  void Put(uint64_t hash, int64_t row);
  // Makes the entry of `row` name `moved`, or removes it for kAbsent.
  void Repoint(int64_t row, int64_t moved);
  void Split(uint32_t segment);
  void SplitAheadOf(int64_t rows);

  int64_t stride_;
  int64_t rows_ = 0;
  std::shared_ptr<Pages> memory_ = std::make_shared<Pages>();
  char* base_ = nullptr;
  bool mapped_ = false;
  std::unique_ptr<Pages> buckets_ = std::make_unique<Pages>();
  std::vector<Segment> segments_{1};
  std::vector<uint32_t> directory_{0};  // by the leading `depth_` bits of a position
  uint32_t depth_ = 0;
};

}  // namespace oarlock
