#include "kernels/optimizer/update.h"

#include "kernels/optimizer/update_bodies.h"
#include "kernels/simd/update.h"
#include "kernels/sparse/merge_rows.h"

namespace oarlock {

template <class T>
void UpdateDense(Context& context, const Update<T>& update, const T* grad, int64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host()) {
      const FlushSubnormals flush;
      return ParallelFor(count, 4, [&](int64_t begin, int64_t end) {
        UpdateRangeOnLanes(update, grad, begin, end);
      });
    }
  }
  context.ForEach(count, UpdateElements<T>{update, grad}, 16);
}

template <class T>
void UpdateRows(Context& context, const Update<T>& update, const GradientRows<T>& grad,
                int64_t height) {
  const int64_t count = grad.groups.count;
  const bool lazy = update.options.lazy;
  SortedGroups sorted;
  if (!lazy) {
    auto* ids = context.Scratch<int64_t>(count);
    auto* groups = context.Scratch<int64_t>(count);
    context.Copy(ids, grad.groups.ids, count);
    context.ForEach(count, NumberGroups{groups});
    context.SortPairs(ids, groups, count);
    sorted = {count, ids, groups};
  }
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host()) {
      const FlushSubnormals flush;
      // A row that is picked from a table costs a few cache misses, however narrow it is.
      return ParallelFor(lazy ? count : height, (lazy ? 64 : 0) + 4 * grad.width,
                         [&](int64_t begin, int64_t end) {
                           lazy ? UpdateGroupsOnLanes(update, grad, begin, end)
                                : UpdateAllRowsOnLanes(update, grad, sorted, begin, end);
                         });
    }
  }
  context.ForEach((lazy ? count : height) * grad.width,
                  UpdateRowElements<T>{grad.width, update, grad, sorted}, 32);
}

template void UpdateDense(Context&, const Update<float>&, const float*, int64_t);
template void UpdateDense(Context&, const Update<double>&, const double*, int64_t);
template void UpdateRows(Context&, const Update<float>&, const GradientRows<float>&, int64_t);
template void UpdateRows(Context&, const Update<double>&, const GradientRows<double>&, int64_t);

}  // namespace oarlock
