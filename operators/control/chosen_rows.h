#pragma once

#include <span>

#include "framework/op/frame.h"
#include "kernels/sequence/move_rows.h"

namespace oarlock {

inline int64_t RowBytes(const Tensor& tensor) {
  return DimMul(tensor.dims().width(), SizeOf(tensor.dtype()));
}

// The number of top-level sequences, or of rows if there is no LoD.
inline int64_t CountItems(const Tensor& tensor) {
  Require(tensor.rank() > 0, "a scalar has no rows");
  return tensor.lod().empty() ? tensor.dims()[0] : tensor.lod().Sequences(0);
}

// The LoD and the rows of those items, in the order given.
inline std::pair<LoD, std::vector<int64_t>> ChooseItems(const LoD& lod,
                                                        std::span<const int64_t> items) {
  if (lod.empty()) return {lod, {items.begin(), items.end()}};
  return lod.Gather(items);
}

// Allocates `out`, and fills it with those items of `from`.
inline void GatherItems(Frame& f, const Tensor& from, std::span<const int64_t> items, Slot out) {
  if (!out) return;
  const auto [lod, rows] = ChooseItems(from.lod(), items);
  f.Allocate(out, from.dims().With(0, std::ssize(rows)), lod);
  MoveRows(f, {std::ssize(rows), f.context().Upload(rows)}, RowBytes(from), from.raw(),
           f.WriteBytes(out));
}

// `tensor` without its levels above `level`.
inline Tensor FromLevel(Tensor tensor, int level) {
  const LoD& lod = tensor.lod();
  tensor.set_lod(lod.SliceLevels(std::min(level, lod.levels()), lod.levels()));
  return tensor;
}

}  // namespace oarlock
