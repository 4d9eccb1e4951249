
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

// Each thread takes every row of its own slots, and so has their hot ids to itself.
bool SharesSlots(int64_t parts) { return Threads() > 1 && parts >= 8 * int64_t{Threads()}; }

}  // namespace

template <class T>
bool PoolTables(Context& context, std::span<const TablePart<T>> parts, int64_t rows, T* out) {
  const int64_t width = parts.back().column + parts.back().width;
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host() && width > 0) {
      std::atomic<bool> good = true;
      const int64_t count = std::ssize(parts);
      if (SharesSlots(count)) {
        ParallelFor(count, rows * (width / count + kRowCost), [&](int64_t begin, int64_t end) {
          if (!PoolFloatTables(parts.subspan(begin, end - begin), 0, rows, width, out))
            good = false;
        });
        return good;
      }
      ParallelFor(rows, width + kRowCost * count, [&](int64_t begin, int64_t end) {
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
TableGradient<T> GroupGradients(Context& context, std::span<GradientPart<T>> parts, int64_t width) {
  int64_t count = 0;
  int64_t most_rows = 0;
  for (GradientPart<T>& part : parts) {
    part.first = count;
    count += part.ids;
    most_rows = std::max(most_rows, part.rows);
  }
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host() && count > 0 && std::max(count, most_rows) <= INT32_MAX) {
      const TableSums sums(context, parts, count, width);
      return {width, sums.distinct(), sums};
    }
  }
  auto* ids = context.Scratch<int64_t>(count);
  auto* sources = context.Scratch<GradientSource<T>>(count);
  context.ForEach(std::ssize(parts) * most_rows,
                  ListGradientSources<T>{most_rows, WhereKernelsRead(context, parts), ids, sources},
                  16);
  const IdGroups groups = GroupIds(context, ids, count);
  return {width, groups.count, {}, groups, sources};
}

template <class T>
void TableGradient<T>::Write(Context& context, int64_t* ids, T* values) const {
  if constexpr (std::is_same_v<T, float>) {
    if (on_host) return on_host->Write(context, ids, values);
  }
  context.Copy(ids, groups.ids, count);
  context.ForEach(count * width, SumGradientSources<T>{groups, sources, width, values});
}

template bool PoolTables(Context&, std::span<const TablePart<float>>, int64_t, float*);
template bool PoolTables(Context&, std::span<const TablePart<double>>, int64_t, double*);
template TableGradient<float> GroupGradients(Context&, std::span<GradientPart<float>>, int64_t);
template TableGradient<double> GroupGradients(Context&, std::span<GradientPart<double>>, int64_t);
template struct TableGradient<float>;
template struct TableGradient<double>;

}  // namespace oarlock
