#include "framework/data/narrowing.h"

#include <algorithm>

namespace oarlock {

void RequireIdsFit(const Batch& batch, std::span<const FeedSlot> slots, size_t slot,
                   DataType dtype) {
  if (slots[slot].type().dtype != DataType::kInt64 || SizeOf(dtype) == 8) return;
  Tensor tensor;
  std::vector<Tensor*> wanted(slots.size());
  wanted[slot] = &tensor;
  batch.Fill(wanted);
  const bool is_signed = dtype != DataType::kBool && dtype != DataType::kUInt8;
  const int64_t end =
      int64_t{1} << (dtype == DataType::kBool ? 1 : 8 * SizeOf(dtype) - (is_signed ? 1 : 0));
  const std::span ids(tensor.data<int64_t>(), tensor.numel());
  const auto misfit = std::ranges::find_if(
      ids, [&](int64_t id) { return id >= end || id < (is_signed ? -end : 0); });
  if (misfit == ids.end()) return;
  const int64_t at = misfit - ids.begin();
  // A line that is a batch, or a graph's pairs, may have other sequences than rows.
  const int64_t row =
      !tensor.lod().empty() && tensor.lod().Sequences(0) == batch.rows()
          ? std::ranges::upper_bound(tensor.lod()[0], at) - tensor.lod()[0].begin() - 1
          : at * batch.rows() / tensor.numel();
  Fail(batch.PlaceOf(row), ": slot ", Quoted(slots[slot].name), " has the value ",
       static_cast<uint64_t>(*misfit), ", which the program's ", dtype, " input cannot hold");
}

}  // namespace oarlock
