#include "kernels/tensor/walk.h"

#include <algorithm>

#include "framework/base/parallel.h"

namespace oarlock {

Walk::Walk(const Dims& box, const Dims& a_steps, const Dims& b_steps) : count(box.numel()) {
  for (int axis = 0; axis < box.rank() && count > 0; ++axis) {
    const int64_t size = box[axis];
    if (size == 1) continue;
    if (!dims.empty() && a.back() == a_steps[axis] * size && b.back() == b_steps[axis] * size) {
      dims.back() *= size;
      a.back() = a_steps[axis];
      b.back() = b_steps[axis];
    } else {
      dims.push_back(size);
      a.push_back(a_steps[axis]);
      b.push_back(b_steps[axis]);
    }
  }
  if (dims.rank() >= 2) return;
  // With no axis left, the one element counts as contiguous.
  a = {0, dims.empty() ? 1 : a[0]};
  b = {0, dims.empty() ? 1 : b[0]};
  dims = {1, count};
}

Walk Walk::Broadcast(const Dims& box, const Dims& a_dims, const Dims& b_dims) {
  return {box, RepeatingStrides(a_dims), RepeatingStrides(b_dims)};
}

void Walk::ForEachTile(int64_t cost, FunctionRef<void(const WalkTile&)> visit) const {
  const int last = dims.rank() - 1;
  const int64_t width = dims[last];
  const int64_t height = dims[last - 1];
  ParallelFor(count, cost, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const Offsets first = At(begin);
      const int64_t columns = std::min(width - begin % width, end - begin);
      const int64_t rows =
          columns < width ? 1 : std::min((end - begin) / width, height - begin / width % height);
      visit(
          {begin, rows, columns, {first.a, a[last - 1], a[last]}, {first.b, b[last - 1], b[last]}});
      begin += rows * columns;
    }
  });
}

Dims RepeatingStrides(const Dims& dims) {
  Dims strides = dims.Strides();
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (dims[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

}  // namespace oarlock
