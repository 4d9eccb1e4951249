// One step for all the slots of a batch: look up, pool and lay side by side; and one step for their
// gradient, which comes out with each row of the table once.
#pragma once

#include <optional>
#include <span>

#include "kernels/sequence/pool.h"
#include "kernels/sparse/group_ids.h"
#include "kernels/sparse/table_sums.h"

namespace oarlock {

// A slot's ids, and how they fall into the rows of a batch.
struct Bags {
  const int64_t* ids = nullptr;      // if null, row r has the id r
  const int64_t* offsets = nullptr;  // if null, each row has one id
  int64_t step = 1;                  // between ids
  Pooling pooling = Pooling::kSum;   // one that adds

  OARLOCK_HD int64_t Begin(int64_t row) const { return offsets != nullptr ? offsets[row] : row; }
  OARLOCK_HD int64_t Id(int64_t i) const { return ids != nullptr ? ids[i * step] : i; }
};

// Fills `width` columns of the output, from `column` on.
template <class T>
struct TablePart {
  Bags bags;
  const T* table;
  int64_t height;
  int64_t width;
  int64_t column = 0;
  int64_t padding = -1;  // the id that reads as zeros, if not negative
  T empty = 0;           // the value of a row without ids

  OARLOCK_HD bool Holds(int64_t id) const {
    return static_cast<uint64_t>(id) < static_cast<uint64_t>(height);
  }
  OARLOCK_HD bool Pads(int64_t id) const { return id == padding && id >= 0; }
};

// `parts` are on the host, in order of column. Returns false, with the output unfinished, if an id
// is out of range. On a device this waits.
template <class T>
bool PoolTables(Context& context, std::span<const TablePart<T>> parts, int64_t rows, T* out);

// The gradient of a slot's pooled rows, which are `stride` apart.
template <class T>
struct GradientPart {
  Bags bags;
  int64_t rows;
  int64_t ids;  // how many
  const T* grad;
  int64_t stride;
  int64_t first = 0;  // set by GroupGradients: the ids of the parts before
};

// Where an id's gradient comes from.
template <class T>
struct GradientSource {
  const T* row;
  T scale;
};

// In scratch memory.
template <class T>
struct TableGradient {
  int64_t width;
  int64_t count;  // of distinct ids

  std::optional<TableSums> on_host;  // for floats; or else the next two
  IdGroups groups;
  const GradientSource<T>* sources = nullptr;

  // Each distinct id, and a row with its gradient.
  void Write(Context& context, int64_t* ids, T* values) const;
};

template <class T>
TableGradient<T> GroupGradients(Context& context, std::span<GradientPart<T>> parts, int64_t width);

}  // namespace oarlock
