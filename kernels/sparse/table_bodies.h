#pragma once

#include "kernels/sparse/table_step.h"

namespace oarlock {

template <class T>
struct PoolTableColumns {
  int64_t width;
  const TablePart<T>* parts;
  int64_t count;
  T* out;
  int64_t* bad_ids;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const TablePart<T>* part = parts;
    for (int64_t left = count; left > 1; left -= left / 2) {
      if (part[left / 2].column <= column) part += left / 2;
    }
    const int64_t begin = part->bags.Begin(row);
    const int64_t end = part->bags.Begin(row + 1);
    T sum = 0;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t id = part->bags.Id(i);
      if (part->Pads(id)) continue;
      if (!part->Holds(id)) return AtomicAdd(bad_ids, 1);
      sum += part->table[id * part->width + column - part->column];
    }
    out[row * width + column] =
        begin < end ? sum * PoolingScale<T>(part->bags.pooling, end - begin) : part->empty;
  }
};

// Lists every id of every part, with the source of its gradient. A "row" here is a part.
template <class T>
struct ListGradientSources {
  int64_t width;  // the most rows that a part has
  const GradientPart<T>* parts;
  int64_t* ids;
  GradientSource<T>* sources;

  OARLOCK_HD void operator()(int64_t index, int64_t row) const {
    const GradientPart<T>& part = parts[index];
    if (row >= part.rows) return;
    const int64_t begin = part.bags.Begin(row);
    const int64_t end = part.bags.Begin(row + 1);
    if (begin == end) return;
    const GradientSource<T> source{part.grad + row * part.stride,
                                   PoolingScale<T>(part.bags.pooling, end - begin)};
    for (int64_t i = begin; i < end; ++i) {
      ids[part.first + i] = part.bags.Id(i);
      sources[part.first + i] = source;
    }
  }
};

template <class T>
struct SumGradientSources {
  IdGroups groups;
  const GradientSource<T>* sources;
  int64_t width;
  T* values;

  OARLOCK_HD void operator()(int64_t group, int64_t column) const {
    T sum = 0;
    for (int64_t i = groups.offsets[group]; i < groups.offsets[group + 1]; ++i) {
      const GradientSource<T>& source = sources[groups.members[i]];
      sum += source.row[column] * source.scale;
    }
    values[group * width + column] = sum;
  }
};

// PoolTableColumns on Highway, for rows [begin, end) and on the calling thread.
bool PoolFloatTables(std::span<const TablePart<float>> parts, int64_t begin, int64_t end,
                     int64_t width, float* out);

}  // namespace oarlock
