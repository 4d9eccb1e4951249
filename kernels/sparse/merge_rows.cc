#include "kernels/sparse/merge_rows.h"

#include <algorithm>

namespace oarlock {

template <class T>
void MergeRows(Context& context, const IdGroups& groups, int64_t width, const T* values, T* merged,
               const int64_t* order) {
  if (!context.on_host()) {
    return context.ForEach(groups.count * width,
                           MergeGroupRows<T>{width, groups, order, values, merged});
  }
  // The same sums in the same order, a whole row at a time.
  ParallelFor(groups.count, 16 + 2 * width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t group = order != nullptr ? order[row] : row;
      T* sum = merged + row * width;
      if (groups.offsets[group] == groups.offsets[group + 1]) {
        std::fill_n(sum, width, T{0});
        continue;
      }
      std::copy_n(values + groups.members[groups.offsets[group]] * width, width, sum);
      for (int64_t i = groups.offsets[group] + 1; i < groups.offsets[group + 1]; ++i) {
        const AddTensorPair<T> add{sum, values + groups.members[i] * width, sum};
        RunOnHost<AddTensorPair<T>>(&add, 0, width);
      }
    }
  });
}

template void MergeRows(Context&, const IdGroups&, int64_t, const float*, float*, const int64_t*);
template void MergeRows(Context&, const IdGroups&, int64_t, const double*, double*, const int64_t*);
template void MergeRows(Context&, const IdGroups&, int64_t, const int32_t*, int32_t*,
                        const int64_t*);
template void MergeRows(Context&, const IdGroups&, int64_t, const int64_t*, int64_t*,
                        const int64_t*);

}  // namespace oarlock
