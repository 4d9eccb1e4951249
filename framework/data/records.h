// Parsed rows, stored by column. One chunk holds the rows of one piece of one file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace oarlock {

// One used slot's values. Only one of `ids` and `floats` is in use.
struct Column {
  std::vector<uint32_t> offsets;  // rows + 1
  std::vector<int64_t> ids;
  std::vector<float> floats;
};

struct BadRow {
  int64_t line;  // within the chunk, from 0
  std::string reason;
};

struct RecordChunk {
  int file = 0;
  int64_t first_line = 0;  // in the file, from 1
  int64_t line_count = 0;  // blank and bad ones too
  std::vector<uint32_t> lines;  // of each row, within the chunk
  std::vector<Column> columns;
  std::vector<BadRow> bad_rows;

  int64_t rows() const { return std::ssize(lines); }
};

// read = used + rejected + sampled_out.
struct RowAccount {
  int64_t read = 0;
  int64_t used = 0;
  int64_t rejected = 0;
  int64_t sampled_out = 0;

  RowAccount& operator+=(const RowAccount& other) {
    read += other.read;
    used += other.used;
    rejected += other.rejected;
    sampled_out += other.sampled_out;
    return *this;
  }
};

std::string ToString(const RowAccount& account);

}  // namespace oarlock
