// What the `tables` fusion makes of a click model's many look-ups.
#include "framework/op/registry.h"
#include "operators/sparse/table_access.h"

namespace oarlock {
namespace {

// Slots, each with ids and a way to pool them.
struct SlotsOp : OperatorWithKernel {
  InList ids;
  std::vector<std::optional<Pooling>> poolings;

  void DescribeSlots(Schema& s) {
    s.Input("Ids", ids, "one id in each row").As(DataType::kInt64);
    Names names;
    s.Attr("pooltypes", names, {}, "for each of Ids: SUM, AVERAGE, SQRT, or NONE for no pooling");
    const std::array<std::string_view, 4> known = {"SUM", "AVERAGE", "SQRT", "NONE"};
    for (const std::string& name : names) {
      const auto* const found = std::ranges::find(known, name);
      Require(found != known.end(), "attribute pooltypes holds ", Quoted(name));
      poolings.push_back(name == "NONE"
                             ? std::nullopt
                             : std::optional(static_cast<Pooling>(found - known.begin())));
    }
  }

  // The rows that a slot has after pooling.
  int64_t RowsOf(const ShapeContext& c, size_t slot) const {
    if (!poolings[slot]) return c.numel(ids[slot]);
    c.RequireLoD(ids[slot]);
    c.Require(ids[slot], Agree(c.dims(ids[slot]).width(), 1), "must have one id in each row");
    return c.lod(ids[slot]).Sequences(-1);
  }

  Bags BagsOf(Frame& f, size_t slot) const {
    return {f.Read<int64_t>(ids[slot]), poolings[slot] ? f.ReadOffsets(ids[slot]) : nullptr, 1,
            poolings[slot].value_or(Pooling::kSum)};
  }
};

struct TablePool final : SlotsOp {
  InList tables, dense;
  Out out;
  std::vector<int> is_dense;
  std::vector<int64_t> paddings;
  std::vector<float> empties;
  Dims row_dims;

  void Describe(Schema& s) override {
    s.Doc("Looks up and pools many slots, and lays the results and any dense inputs side by side.");
    s.Input("W", tables, "the table for each of Ids");
    DescribeSlots(s);
    s.Input("Dense", dense, "[rows, any]").Optional();
    s.Output("Out", out, "[rows, row_dims...]");
    s.Attr("is_dense", is_dense, {},
           "for each part of a row: 1 for the next of Dense, 0 for the next of Ids")
        .Within(0, 1);
    s.Attr("padding_idx", paddings, {}, "for each of Ids");
    s.Attr("pad_values", empties, {}, "for each of Ids, the result for an empty sequence");
    s.Attr("row_dims", row_dims, {}).AtLeast(0);
  }

  void InferShape(ShapeContext& c) const override {
    const size_t count = ids.size();
    Require(tables.size() == count && poolings.size() == count && paddings.size() == count &&
                empties.size() == count && is_dense.size() == count + dense.size() &&
                std::ranges::count(is_dense, 1) == std::ssize(dense),
            "its lists differ in length");
    int64_t rows = kUnknown;
    int64_t width = 0;
    const auto add = [&](Slot slot, int64_t its_rows, int64_t its_width) {
      c.Require(slot, Agree(rows, its_rows), "must give ", rows,
                " rows, as the inputs before it do");
      rows = Known(rows, its_rows);
      width = DimAdd(width, its_width);
    };
    for (size_t i = 0; i < count; ++i) {
      c.RequireRank(tables[i], 2);
      add(ids[i], RowsOf(c, i), c.dims(tables[i])[1]);
    }
    for (const Slot part : dense) {
      c.RequireRank(part, 2);
      add(part, c.dims(part)[0], c.dims(part)[1]);
    }
    Require(Agree(width, row_dims.numel()), "its parts are ", width, " wide, which does not fill ",
            row_dims);
    const Dims dims = Dims{rows}.Concat(row_dims);
    if (is_dense[0] == 0 && poolings[0]) return c.Set(out, c.dtype(tables[0]), dims);
    c.SetKeepingRows(out, c.dtype(tables[0]), dims, is_dense[0] != 0 ? dense[0] : ids[0]);
  }

  template <class T>
  void Compute(Frame& f) const {
    const std::span parts(f.worker().host.Scratch<TablePart<T>>(std::ssize(is_dense)),
                          is_dense.size());
    int64_t column = 0;
    for (size_t i = 0, slot = 0; i < parts.size(); column += parts[i++].width) {
      const Slot source = is_dense[i] != 0 ? dense[i - slot] : tables[slot];
      parts[i] = {{}, f.Read<T>(source), f.dims(source)[0], f.dims(source)[1], column};
      if (is_dense[i] != 0) continue;
      parts[i].bags = BagsOf(f, slot);
      parts[i].padding = paddings[slot];
      parts[i].empty = empties[slot++];
    }
    if (PoolTables<T>(f, parts, f.dims(out)[0], f.Write<T>(out))) return;
    for (size_t i = 0; i < ids.size(); ++i) ReadTableIds(f, ids[i], tables[i], paddings[i]);
  }
};

struct TableGrad final : SlotsOp {
  In table;
  InList grads;
  Out out;
  std::vector<int64_t> columns;

  void Describe(Schema& s) override {
    s.Doc("The sparse gradient of a table from all the slots that read it, with each row once.");
    s.Input("W", table).ShapeOnly();
    s.Input("Grads", grads, "for each of Ids, rows that hold the gradient of its pooled look-up");
    DescribeSlots(s);
    s.Output("Out", out).Sparse();
    s.Attr("columns", columns, {}, "where in those rows each gradient starts").AtLeast(0);
  }

  void InferShape(ShapeContext& c) const override {
    Require(
        grads.size() == ids.size() && poolings.size() == ids.size() && columns.size() == ids.size(),
        "its lists differ in length");
    c.RequireRank(table, 2);
    const int64_t width = c.dims(table)[1];
    for (size_t i = 0; i < ids.size(); ++i) {
      const int64_t rows = RowsOf(c, i);
      const int64_t numel = c.numel(grads[i]);
      const bool fits =
          !c.running() || rows == 0 || (numel % rows == 0 && numel / rows - width >= columns[i]);
      c.Require(grads[i], fits, "must have ", rows, " rows of at least ", DimAdd(columns[i], width),
                " values");
    }
    c.SetSparse(out, c.dtype(grads[0]), {kUnknown, width}, c.dims(table)[0]);
  }

  template <class T>
  void Compute(Frame& f) const {
    const std::span parts(f.worker().host.Scratch<GradientPart<T>>(std::ssize(ids)), ids.size());
    for (size_t i = 0; i < parts.size(); ++i) {
      const int64_t rows = RowsOf(f, i);
      parts[i] = {BagsOf(f, i), rows, f.numel(ids[i]),
                  f.Read<T>(grads[i]) + (rows > 0 ? columns[i] : 0),
                  rows > 0 ? f.numel(grads[i]) / rows : 0};
    }
    WriteTableGradient<T>(f, parts, out);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<TablePool, float, double>("fused_table_pool");
  r.Add<TableGrad, float, double>("fused_table_gradient");
}

}  // namespace oarlock
