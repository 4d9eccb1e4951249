// Ops that read or write at positions that a tensor lists.
#include "framework/op/registry.h"
#include "kernels/sequence/move_rows.h"
#include "kernels/tensor/fill.h"
#include "kernels/tensor/row_ids.h"
#include "operators/sparse/checked_ids.h"
#include "operators/tensor/arguments.h"

namespace oarlock {
namespace {

// Checked row numbers in a tensor that is seen as rows of `width` elements.
struct RowList {
  const int64_t* rows;
  int64_t count;
  int64_t width;
};

// What the tuples along the last axis of `index` select in `whole`.
Dims SelectedByCoordinates(const ShapeContext& c, Slot whole, Slot index) {
  c.RequireRankAtLeast(index, 1);
  const int64_t depth = c.dims(index).back();
  c.Require(index, depth >= 0 && depth <= c.rank(whole), "must end in a known size of at most ",
            c.rank(whole));
  return c.dims(index)
      .Slice(0, c.rank(index) - 1)
      .Concat(c.dims(whole).Slice(static_cast<int>(depth), c.rank(whole)));
}

RowList RowsAtCoordinates(Frame& f, Slot whole, Slot index) {
  const auto depth = static_cast<int>(f.dims(index).back());
  const Dims leading = f.dims(whole).Slice(0, depth);
  const int64_t count = f.dims(index).Product(0, f.rank(index) - 1);
  auto* rows = f.Scratch<int64_t>(count);
  f.ForEach(count, RowsOfCoordinates{leading, f.Read<int64_t>(index), rows});
  if (const auto bad = FirstIdOutside(f, rows, count, {0, INT64_MAX})) {
    const std::vector<int64_t> all = f.Fetch<int64_t>(index);
    Fail(f.NameOf(index), " holds ", std::span(all).subspan(*bad * depth, depth), " at position ",
         *bad, ", which is outside dims ", leading);
  }
  return {rows, count, f.dims(whole).Product(depth, f.rank(whole))};
}

// Out is some rows of X, and the gradient adds to those rows.
struct Gathering : OperatorWithKernel {
  In x, index;
  Out out;

  void DescribeSlots(Schema& s, std::string_view index_doc) {
    s.Input("X", x).Grad();
    s.Input("Index", index, index_doc).Saved().As(DataType::kInt64);
    s.Output("Out", out).Grad();
  }
  virtual RowList Rows(Frame& f) const = 0;

  void InferGradShape(ShapeContext& c) const override {
    Require(static_cast<bool>(x), "input X is missing");
    OperatorWithKernel::InferGradShape(c);
    c.Set(x.grad, c.dtype(out.grad), c.dims(x), c.lod(x));
  }

  void Compute(Frame& f) const {
    const RowList list = Rows(f);
    MoveRows(f, {list.count, list.rows}, list.width * SizeOf(f.dtype(x)), f.ReadBytes(x),
             f.WriteBytes(out));
  }
  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const RowList list = Rows(f);
    f.context().Zero(f.Write<T>(x.grad), f.numel(x));
    ScatterAddRows(f, list.rows, list.count, list.width, f.Read<T>(out.grad), f.Write<T>(x.grad));
  }
};

void RequireList(const ShapeContext& c, Slot index) {
  c.Require(index, c.rank(index) < 2 || (c.rank(index) == 2 && Agree(c.dims(index)[1], 1)),
            "must have dims [n] or [n, 1]");
}

struct Gather final : Gathering {
  In axis_tensor;
  int64_t axis;

  void Describe(Schema& s) override {
    s.Doc("The slices of X along an axis that Index lists.");
    DescribeSlots(s, "[n] or [n, 1]; a scalar drops the axis");
    const bool plain = s.type() == "gather";
    s.Attr(plain ? "axis" : "dim", axis, 0);
    if (plain) s.Input("Axis", axis_tensor, "in place of the attribute").Optional().Host();
    s.Ignore({"overwrite"});
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    RequireList(c, index);
    const std::optional<int64_t> given = c.ValueOr(axis_tensor, axis);
    if (!given) return SetRank(c, out, c.dtype(x), c.rank(x) - (c.rank(index) == 0 ? 1 : 0));
    const int at = c.dims(x).Axis(*given);
    Dims dims = c.dims(x).With(at, c.numel(index));
    if (c.rank(index) == 0) dims.Erase(at);
    c.Set(out, c.dtype(x), dims, at > 0 ? c.lod(x) : LoD());
  }
  RowList Rows(Frame& f) const override {
    const AxisView view = Around(f.dims(x), f.ValueOr(axis_tensor, axis).value_or(0));
    const int64_t* indices = ReadIds(f, index, {0, view.size});
    const int64_t count = f.numel(index);
    if (view.outer == 1) return {indices, count, view.inner};
    auto* rows = f.Scratch<int64_t>(view.outer * count);
    f.ForEach(view.outer * count, RowsOfSharedIndices{count, view.size, indices, rows});
    return {rows, view.outer * count, view.inner};
  }
};

struct GatherNd final : Gathering {
  void Describe(Schema& s) override {
    s.Doc("The slices of X at tuples of coordinates.");
    DescribeSlots(s, "[..., d]: coordinates on the first d axes of X");
  }
  void InferShape(ShapeContext& c) const override {
    if (c.rank(index) > 0 && c.dims(index).back() < 0) return c.SetUnknown(out, c.dtype(x));
    c.Set(out, c.dtype(x), SelectedByCoordinates(c, x, index));
  }
  RowList Rows(Frame& f) const override { return RowsAtCoordinates(f, x, index); }
};

// index_sample and take_along_axis.
struct TakeAlongAxis final : Gathering {
  int64_t axis = 1;

  void Describe(Schema& s) override {
    if (s.type() == "index_sample") {
      s.Doc("Out[i, j] = X[i, Index[i, j]]");
      return DescribeSlots(s, "[rows, n]");
    }
    s.Doc("For each value of Index, the value of Input at that position along an axis.");
    s.Input("Input", x).Grad();
    s.Input("Index", index, "like Input but for that axis").Saved().As(DataType::kInt64);
    s.Output("Result", out).Grad();
    s.Attr("Axis", axis, 0);
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    const int at = c.dims(x).Axis(axis);
    c.RequireDims(index, c.dims(x).With(at, kUnknown));
    c.Set(out, c.dtype(x), c.dims(index), at > 0 ? c.lod(x) : LoD());
  }
  RowList Rows(Frame& f) const override {
    const AxisView view = Around(f.dims(x), axis);
    auto* elements = f.Scratch<int64_t>(f.numel(index));
    f.ForEach(f.numel(index),
              ElementsOfOwnIndices{Around(f.dims(index), axis).size * view.inner, view,
                                   ReadIds(f, index, {0, view.size}), elements});
    return {elements, f.numel(index), 1};
  }
};

// scatter and scatter_nd_add.
struct Scatter final : OperatorWithKernel {
  In x, index, updates;
  Out out;
  bool by_coordinates;
  bool overwrites = false;

  void Describe(Schema& s) override {
    by_coordinates = s.type() == "scatter_nd_add";
    s.Doc(by_coordinates ? "X, with Updates added at tuples of coordinates."
                         : "X, with the rows that Ids lists replaced by Updates.");
    s.Input("X", x).Grad();
    s.Input(by_coordinates ? "Index" : "Ids", index).Saved().As(DataType::kInt64);
    s.Input("Updates", updates).Grad();
    s.Output("Out", out).Grad().InPlace(x);
    if (!by_coordinates)
      s.Attr("overwrite", overwrites, true,
             "where an id repeats, the last update counts; else their sum");
  }
  Slot whole() const { return is_gradient() ? out.grad : x; }

  Dims UpdateDims(const ShapeContext& c) const {
    if (by_coordinates) return SelectedByCoordinates(c, whole(), index);
    RequireList(c, index);
    c.RequireRankAtLeast(whole(), 1);
    const Dims& dims = c.dims(whole());
    return c.rank(index) == 0 ? dims.Slice(1, dims.rank()) : dims.With(0, c.numel(index));
  }
  void InferShape(ShapeContext& c) const override {
    if (c.rank(index) > 0 && c.dims(index).back() < 0) return;
    const Dims dims = UpdateDims(c);
    if (updates && (dims.numel() != 1 || c.numel(updates) != 1)) c.RequireDims(updates, dims);
  }
  void InferGradShape(ShapeContext& c) const override {
    InferShape(c);
    c.SetLike(x.grad, out.grad);
    if (updates.grad)
      c.Set(updates.grad, c.dtype(out.grad), updates ? c.dims(updates) : UpdateDims(c),
            updates ? c.lod(updates) : LoD());
  }

  RowList Rows(Frame& f) const {
    if (by_coordinates) return RowsAtCoordinates(f, whole(), index);
    return {ReadIds(f, index, {0, f.dims(whole())[0]}), f.numel(index), f.dims(whole()).width()};
  }
  // From the last update for each id, to its row.
  static RowMoves Winners(Frame& f, const RowList& list) {
    const IdGroups groups = GroupIds(f, list.rows, list.count);
    auto* last = f.Scratch<int64_t>(groups.count);
    f.ForEach(groups.count, LastOfGroups{groups, last});
    return {groups.count, last, groups.ids};
  }
  static void ZeroTargets(Frame& f, RowMoves moves, int64_t row_bytes, void* table) {
    auto* nowhere = f.Scratch<int64_t>(moves.count);
    Fill(f, nowhere, moves.count, -1);
    moves.from_rows = nowhere;
    MoveRows(f, moves, row_bytes, table, table);
  }

  template <class T>
  void Compute(Frame& f) const {
    const RowList list = Rows(f);
    const int64_t row_bytes = list.width * int64_t{sizeof(T)};
    if (overwrites)
      return MoveRows(f, Winners(f, list), row_bytes, f.ReadBytes(updates), f.WriteBytes(out));
    if (!by_coordinates) ZeroTargets(f, Winners(f, list), row_bytes, f.WriteBytes(out));
    ScatterAddRows(f, list.rows, list.count, list.width, f.Read<T>(updates), f.Write<T>(out));
  }

  void Backward(Frame& f) const {
    const RowList list = Rows(f);
    const int64_t row_bytes = list.width * SizeOf(f.dtype(out.grad));
    const RowMoves winners = by_coordinates ? RowMoves() : Winners(f, list);
    if (x.grad) {
      f.context().CopyBytes(f.WriteBytes(x.grad), f.ReadBytes(out.grad), f.tensor(x.grad).bytes());
      ZeroTargets(f, winners, row_bytes, f.WriteBytes(x.grad));
    }
    if (!updates.grad) return;
    if (overwrites) f.context().ZeroBytes(f.WriteBytes(updates.grad), list.count * row_bytes);
    const RowMoves back = overwrites ? RowMoves{winners.count, winners.to_rows, winners.from_rows}
                                     : RowMoves{list.count, list.rows};
    MoveRows(f, back, row_bytes, f.ReadBytes(out.grad), f.WriteBytes(updates.grad));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Gather>("gather");
  r.Add<Gather>("index_select");
  r.Add<GatherNd>("gather_nd");
  for (const char* type : {"index_sample", "take_along_axis"}) r.Add<TakeAlongAxis>(type);
  for (const char* type : {"scatter", "scatter_nd_add"})
    r.Add<Scatter, float, double, int32_t, int64_t>(type);
}

}  // namespace oarlock
