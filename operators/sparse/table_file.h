// A hashed table as one file, whatever the number of ranks that hold it (docs/formats.md).
#pragma once

#include <map>

#include "operators/sparse/hashed_table.h"

namespace oarlock {

inline constexpr char kTableExtension[] = ".hashed";

Path TableFileIn(const Path& folder, const std::string& table);
bool HoldsTable(const Path& folder, const std::string& table);

enum class TableParts : uint8_t { kWeights, kWhole };

// Every rank calls it, and rank 0 writes. Fails if a value is not finite.
void WriteTable(const HashedTable& table, TableParts parts, const Path& path);

class TableFile {
 public:
  // Maps the file, and checks all of it.
  explicit TableFile(const Path& path);

  // Fails unless Fill would work. With `exact`, the table must have the same columns.
  void RequireFits(const HashedTable& table, bool exact) const;
  // Replaces the table's contents by the ids that this rank owns. A column that the file lacks
  // takes its first values.
  void Fill(HashedTable& table) const;
  // All rows, where they lie in the file. The table can only be read.
  std::shared_ptr<HashedTable> Mapped(const std::string& name) const;

  const std::vector<TableColumn>& columns() const { return columns_; }
  int64_t rows() const { return std::ssize(rows_) / RowStore::StrideFor(width_); }
  int64_t candidates() const { return std::ssize(candidates_) / RowStore::StrideFor(1); }

 private:
  void Parse();

  Path path_;
  std::shared_ptr<Pages> pages_;
  std::vector<TableColumn> columns_;
  int64_t width_ = 0;
  double age_ = 0;
  std::string_view rows_;
  std::string_view candidates_;
};

// Replaces the table's contents by the ids below the height of a plain table. `columns` holds that
// and, by name, any of its optimizer's state.
void FillFromPlain(HashedTable& table, const std::map<std::string, Tensor>& columns);

}  // namespace oarlock
