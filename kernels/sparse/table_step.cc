#include <atomic>

#include "kernels/sparse/table_bodies.h"

namespace oarlock {
namespace {

// The work in fetching one row from memory, in simple element operations.
constexpr int64_t kRowCost = 32;

template <class Part>
const Part* WhereKernelsRead(Context& context, std::span<Part> parts) {
  return context.on_host() ? parts.data() : context.Upload(parts);
}

}  // namespace

template <class T>
bool PoolTables(Context& context, std::span<const TablePart<T>> parts, int64_t rows, T* out) {
  const int64_t width = parts.back().column + parts.back().width;
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host()) {
      std::atomic<bool> good = true;
      ParallelFor(rows, width + kRowCost * std::ssize(parts), [&](int64_t begin, int64_t end) {
        if (!PoolFloatTables(parts, begin, end, width, out)) good = false;
      });
      return good;
    }
  }
  auto* bad_ids = context.Scratch<int64_t>(1);
  context.Zero(bad_ids, 1);
  context.ForEach(rows * width, PoolTableColumns<T>{width, WhereKernelsRead(context, parts),
                                                    std::ssize(parts), out, bad_ids});
  return context.Download(bad_ids) == 0;
}

template <class T>
TableGradient<T> GroupGradients(Context& context, std::span<GradientPart<T>> parts) {
  int64_t count = 0;
  int64_t most_rows = 0;
  for (GradientPart<T>& part : parts) {
    part.first = count;
    count += part.ids;
    most_rows = std::max(most_rows, part.rows);
  }
  auto* ids = context.Scratch<int64_t>(count);
  auto* sources = context.Scratch<GradientSource<T>>(count);
  context.ForEach(std::ssize(parts) * most_rows,
                  ListGradientSources<T>{most_rows, WhereKernelsRead(context, parts), ids, sources},
                  16);
  return {GroupIds(context, ids, count), sources};
}

template <class T>
void TableGradient<T>::Write(Context& context, int64_t width, T* values) const {
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host()) {
      return ParallelFor(groups.count, width + kRowCost, [&](int64_t begin, int64_t end) {
        SumFloatSources(*this, begin, end, width, values);
      });
    }
  }
  context.ForEach(groups.count * width, SumGradientSources<T>{*this, width, values});
}

template bool PoolTables(Context&, std::span<const TablePart<float>>, int64_t, float*);
template bool PoolTables(Context&, std::span<const TablePart<double>>, int64_t, double*);
template TableGradient<float> GroupGradients(Context&, std::span<GradientPart<float>>);
template TableGradient<double> GroupGradients(Context&, std::span<GradientPart<double>>);
template struct TableGradient<float>;
template struct TableGradient<double>;

}  // namespace oarlock
