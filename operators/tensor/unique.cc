#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>

#include "framework/op/registry.h"
#include "kernels/math/order_bodies.h"
#include "kernels/sequence/move_rows.h"
#include "kernels/tensor/cast.h"
#include "kernels/tensor/row_ids.h"
#include "operators/tensor/arguments.h"

namespace oarlock {
namespace {

struct Distinct {
  std::vector<int64_t> firsts;    // for each distinct row, where it first occurs
  std::vector<int64_t> counts;    // and how often
  std::vector<int64_t> group_of;  // for each row
};

// Of `size` rows of `width` keys: in ascending order, or in that of their first occurrence.
Distinct FindDistinct(Context& context, const int64_t* keys, int64_t size, int64_t width,
                      bool sorted) {
  const auto before = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(std::span(keys + a * width, width),
                                                std::span(keys + b * width, width));
  };
  // One id for each row, the same for equal rows.
  const int64_t* ids = keys;
  if (width != 1) {
    std::vector<int64_t> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, before);
    auto* ranks = context.Scratch<int64_t>(size);
    for (int64_t i = 0; i < size; ++i)
      ranks[order[i]] = i > 0 && !before(order[i - 1], order[i]) ? ranks[order[i - 1]] : i;
    ids = ranks;
  }
  Distinct distinct{.group_of = std::vector<int64_t>(size)};
  absl::flat_hash_map<int64_t, int64_t> groups;
  for (int64_t i = 0; i < size; ++i) {
    const auto [entry, fresh] = groups.try_emplace(ids[i], std::ssize(distinct.firsts));
    if (fresh) distinct.firsts.push_back(i);
    distinct.group_of[i] = entry->second;
  }
  if (sorted) {
    std::vector<Ranked> order;
    order.reserve(groups.size());
    for (const auto& [id, group] : groups) order.push_back({id, distinct.firsts[group]});
    std::sort(order.begin(), order.end());
    std::vector<int64_t> renumbered(order.size());
    for (int64_t i = 0; i < std::ssize(order); ++i) {
      distinct.firsts[i] = order[i].position;
      renumbered[distinct.group_of[order[i].position]] = i;
    }
    for (int64_t& group : distinct.group_of) group = renumbered[group];
  }
  distinct.counts.resize(groups.size());
  for (const int64_t group : distinct.group_of) ++distinct.counts[group];
  return distinct;
}

struct Unique final : OperatorWithKernel {
  In x;
  Out out, inverse, firsts, counts;
  DataType dtype;
  Dims axis;
  bool sorted = false;

  void Describe(Schema& s) override {
    const bool plain = s.type() == "unique";
    s.Doc(
        "The distinct values of X, in the order of their first occurrence. All NaNs count as one.");
    s.Input("X", x);
    s.Output("Out", out);
    s.Output("Index", inverse, "for each value of X, its position in Out").Optional().AnyType();
    s.Output(plain ? "Counts" : "Count", counts, "how often each occurs").Optional().AnyType();
    s.Attr("dtype", dtype, DataType::kInt32, "int32 or int64, for all outputs but Out")
        .Within(2, 3);
    if (!plain) return;
    s.Output("Indices", firsts, "where each first occurs").Optional().AnyType();
    s.Attr("is_sorted", sorted, false, "put them in ascending order instead");
    s.Attr("axis", axis, {}, "if given, compare whole slices along this axis");
    Require(axis.rank() <= 1, "attribute axis must hold at most one axis, but is ", axis);
    s.Ignore({"return_index", "return_inverse", "return_counts"});
  }
  AxisView View(const ShapeContext& c) const {
    return axis.empty() ? AxisView{1, c.numel(x), 1} : Around(c.dims(x), axis[0]);
  }
  Dims DimsOfOut(const ShapeContext& c, int64_t count) const {
    return axis.empty() || c.rank(x) == 0 ? Dims{count}
                                          : c.dims(x).With(c.dims(x).Axis(axis[0]), count);
  }

  void InferShape(ShapeContext& c) const override {
    c.Require(x, dtype == DataType::kInt64 || View(c).size <= INT32_MAX,
              "must have fewer than 2^31 values");
    c.Set(out, c.dtype(x), DimsOfOut(c, kUnknown));
    for (Slot slot : {inverse, firsts, counts}) c.Set(slot, dtype, {kUnknown});
  }

  void Report(Frame& f, Slot slot, const std::vector<int64_t>& values) const {
    if (!slot) return;
    f.Allocate(slot, {std::ssize(values)});
    Cast(f, DataType::kInt64, values.data(), dtype, f.WriteBytes(slot), std::ssize(values));
  }

  template <class T>
  void Compute(Frame& f) const {
    const auto [outer, size, inner] = View(f);
    const T* values = f.Read<T>(x);
    auto* keys = f.Scratch<int64_t>(f.numel(x));
    for (int64_t i = 0, at = 0; i < outer; ++i) {
      for (int64_t j = 0; j < size; ++j) {
        for (int64_t k = 0; k < inner; ++k)
          keys[(j * outer + i) * inner + k] = OrderKey(values[at++], false, false);
      }
    }
    const Distinct distinct = FindDistinct(f, keys, size, outer * inner, sorted);
    const int64_t count = std::ssize(distinct.firsts);
    auto* rows = f.Scratch<int64_t>(outer * count);
    f.ForEach(outer * count, RowsOfSharedIndices{count, size, distinct.firsts.data(), rows});
    f.Allocate(out, DimsOfOut(f, count));
    MoveRows(f, {outer * count, rows}, inner * int64_t{sizeof(T)}, values, f.WriteBytes(out));
    Report(f, inverse, distinct.group_of);
    Report(f, firsts, distinct.firsts);
    Report(f, counts, distinct.counts);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"unique", "unique_with_counts"})
    r.Add<Unique, float, double, int32_t, int64_t>(type).HostOnly();
}

}  // namespace oarlock
