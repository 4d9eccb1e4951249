// An embedding table with a row for each 64-bit id that it has admitted. A row holds the weights
// and, beside them, the optimizer's state: each is a column.
//
// A step copies its distinct rows out with Pull, works on the copies, and stores them with Push.
// Only Push changes the table, so many threads may pull at once, and a step that fails leaves no
// trace. Nothing but the order of the rows depends on the order of a batch's ids.
#pragma once

#include <string>
#include <vector>

#include "framework/tensor/variable.h"
#include "operators/sparse/row_store.h"

namespace oarlock {

// The first values of a column.
struct FirstValues {
  enum Kind : uint8_t { kConstant, kUniform, kNormal, kTruncatedNormal };

  Kind kind = kConstant;
  float a = 0;  // the value, the least value or the mean
  float b = 0;  // the greatest value or the deviation
  uint64_t seed = 0;
  int64_t zeros = 0;  // the leading values that are 0 instead
};

struct TableColumn {
  std::string name;
  int64_t width = 0;
  FirstValues first;
};

struct TableLimits {
  int64_t admit_after = 1;
  int64_t max_bytes = 0;
  int64_t half_life = 10000;
};

// The distinct ids of a step.
struct TableStep {
  std::vector<int64_t> ids;
  std::vector<int64_t> sightings;  // of each id; not needed for reading only
  // Set by Pull.
  std::vector<int64_t> rows;
  std::vector<int64_t> candidates;
};

// One column of a step's rows, which follow one another.
template <class T>
struct ColumnCopy {
  int64_t offset;  // in a row of the table
  int64_t width;
  T* values;
};

class HashedTable final : public Resource {
 public:
  explicit HashedTable(std::string name) : name_(std::move(name)) {}

  void set_limits(const TableLimits& limits) { limits_ = limits; }
  // The weights come first. Rows that exist take a new column's first values, and a column that
  // exists keeps its values. Rows that lie in a file move into memory.
  void AddColumn(const TableColumn& column);

  const std::string& name() const { return name_; }
  const std::vector<TableColumn>& columns() const { return columns_; }
  // Fails unless the table has this column.
  int64_t OffsetOf(const std::string& column, int64_t width) const;
  const RowStore& rows() const { return rows_; }
  // The ids that wait for admission. Their one value is their sightings.
  const RowStore& candidates() const { return candidates_; }
  // The weight of a sighting, as a power of 2. It rises instead of all scores falling.
  double age() const { return age_; }
  // The most that the memory limit allows.
  int64_t MostRows() const;
  int64_t MostCandidates() const;

  // An id without a row reads as zeros, unless `training` and this step admits it.
  void Pull(TableStep& step, std::span<const ColumnCopy<float>> copies, bool training) const;
  // Follows a Pull of this step for training.
  void Push(TableStep& step, std::span<const ColumnCopy<const float>> copies);

  // Replaces all contents. The stores have the widths of those that it holds.
  void Replace(RowStore rows, RowStore candidates, double age);
  // Gives a record an id, no score, and that id's first values.
  void StartRow(const RowStore& store, int64_t row, int64_t id) const;
  int64_t width() const { return width_; }

 private:
  static constexpr int64_t kAdmitted = -2;

  void Admit(TableStep& step, int64_t begin, int64_t end) const;
  void DrawRow(int64_t id, float* values) const;
  void Count(const TableStep& step, float weight);
  void Age();

  std::string name_;
  TableLimits limits_;
  std::vector<TableColumn> columns_;
  int64_t width_ = 0;
  RowStore rows_{0};
  RowStore candidates_{1};
  double age_ = 0;
};

}  // namespace oarlock
