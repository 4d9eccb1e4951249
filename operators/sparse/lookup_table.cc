#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "operators/sparse/table_access.h"

namespace oarlock {
namespace {

struct TableOp : OperatorWithKernel {
  In table, ids;
  Out out;
  int64_t padding;
  bool sparse;

  void DescribeTable(Schema& s, const char* ids_doc, const char* out_doc) {
    s.Input("W", table, "[height, width]").Grad();
    s.Input("Ids", ids, ids_doc).As(DataType::kInt64).Saved();
    s.Output("Out", out, out_doc).Grad();
    s.Attr("padding_idx", padding, -1, "the id that reads as zeros, or -1").AtLeast(-1);
    s.Attr("is_sparse", sparse, false, "whether the gradient is a SelectedRows");
    // These matter only to a parameter server.
    s.Ignore({"remote_prefetch", "trainer_id", "grad_inplace", "slot", "table_class", "entry",
              "entry_config", "is_distributed"});
    s.GradientOps([sparse = sparse](const OpDesc& forward, GradientBuilder& builder) {
      if (sparse) builder.SetSparse(forward.OnlyInput("W"));
      builder.EmitDefault();
    });
  }

  void InferGradShape(ShapeContext& c) const override {
    Require(static_cast<bool>(table), "input W is missing");
    c.RequireDims(out.grad, OutDims(c));
    if (!sparse) return c.SetLike(table.grad, table);
    c.SetSparse(table.grad, c.dtype(table), {GradientRows(c), c.dims(table)[1]}, c.dims(table)[0]);
  }
  // Also checks the inputs.
  virtual Dims OutDims(const ShapeContext& c) const = 0;
  virtual int64_t GradientRows(const ShapeContext& c) const = 0;

  template <class T>
  TablePart<T> Part(const Frame& f, Bags bags, int64_t column = 0) const {
    return {bags, f.Read<T>(table), f.dims(table)[0], f.dims(table)[1], column, padding};
  }

  // The dense gradient, from rows of values. Unlike the sparse one, it leaves out the padding.
  template <class T>
  void Scatter(Frame& f, const int64_t* rows, int64_t count, const T* values) const {
    const int64_t width = f.dims(table)[1];
    ReadTableIds(f, ids, table, -1);
    T* grad = f.Write<T>(table.grad);
    f.context().Zero(grad, f.numel(table));
    ScatterAddRows(f, rows, count, width, values, grad);
    if (padding >= 0 && padding < f.dims(table)[0]) f.context().Zero(grad + padding * width, width);
  }
};

struct LookupTable final : TableOp {
  bool drops_last_axis;

  void Describe(Schema& s) override {
    s.Doc("Replaces each id by its row of the table.");
    drops_last_axis = s.type() == "lookup_table";
    DescribeTable(s, drops_last_axis ? "[..., 1]" : "any dims",
                  "[..., width], with the LoD of Ids");
  }

  Dims OutDims(const ShapeContext& c) const override {
    c.RequireRank(table, 2);
    if (drops_last_axis)
      c.Require(ids, c.rank(ids) > 0 && Agree(c.dims(ids).back(), 1), "must end in a dim of 1");
    const Dims lead = c.dims(ids).Slice(0, c.rank(ids) - (drops_last_axis ? 1 : 0));
    return lead.Concat({c.dims(table)[1]});
  }
  void InferShape(ShapeContext& c) const override {
    c.SetKeepingRows(out, c.dtype(table), OutDims(c), ids);
  }
  int64_t GradientRows(const ShapeContext& c) const override { return c.numel(ids); }

  template <class T>
  void Compute(Frame& f) const {
    const TablePart<T> part = Part<T>(f, {f.Read<int64_t>(ids)});
    if (!PoolTables<T>(f, {&part, 1}, f.numel(ids), f.Write<T>(out)))
      ReadTableIds(f, ids, table, padding);
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!sparse) return Scatter(f, f.Read<int64_t>(ids), f.numel(ids), f.Read<T>(out.grad));
    f.context().Copy(f.WriteRows(table.grad), f.Read<int64_t>(ids), f.numel(ids));
    f.context().Copy(f.Write<T>(table.grad), f.Read<T>(out.grad), f.numel(table.grad));
  }
};

struct EmbeddingSeqPool final : TableOp {
  void Describe(Schema& s) override {
    s.Doc("Adds up the rows of the table that each sequence names, for each column of Ids.");
    DescribeTable(s, "[rows, columns..., 1], with one LoD level", "[sequences, columns * width]");
    s.Only("combiner", "sum");
  }

  Dims OutDims(const ShapeContext& c) const override {
    c.RequireRank(table, 2);
    c.Require(ids, c.lod(ids).levels() == 1 && c.dims(ids).width() != 0,
              "must have one LoD level, and a column");
    return {c.lod(ids).Sequences(0), DimMul(c.dims(ids).width(), c.dims(table)[1])};
  }
  void InferShape(ShapeContext& c) const override { c.Set(out, c.dtype(table), OutDims(c)); }
  int64_t GradientRows(const ShapeContext&) const override { return kUnknown; }

  Bags Column(Frame& f, int64_t column) const {
    return {f.Read<int64_t>(ids) + (f.numel(ids) > 0 ? column : 0), f.ReadOffsets(ids),
            f.dims(ids).width()};
  }

  template <class T>
  void Compute(Frame& f) const {
    std::vector<TablePart<T>> parts;
    parts.reserve(f.dims(ids).width());
    for (int64_t i = 0; i < f.dims(ids).width(); ++i)
      parts.push_back(Part<T>(f, Column(f, i), i * f.dims(table)[1]));
    if (!PoolTables<T>(f, parts, f.dims(out)[0], f.Write<T>(out)))
      ReadTableIds(f, ids, table, padding);
  }

  template <class T>
  void Backward(Frame& f) const {
    const int64_t width = f.dims(table)[1];
    std::vector<GradientPart<T>> parts;
    parts.reserve(f.dims(ids).width());
    for (int64_t i = 0; i < f.dims(ids).width(); ++i) {
      parts.push_back({Column(f, i), f.lod(ids).Sequences(0), f.dims(ids)[0],
                       f.Read<T>(out.grad) + i * width, f.dims(ids).width() * width});
    }
    if (sparse) return WriteTableGradient<T>(f, parts, table.grad);
    const TableGradient<T> gradient = GroupGradients<T>(f, parts, width);
    auto* rows = f.Scratch<int64_t>(gradient.count);
    T* values = f.Scratch<T>(gradient.count * width);
    gradient.Write(f, rows, values);
    Scatter(f, rows, gradient.count, values);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<LookupTable, float, double>("lookup_table");
  r.Add<LookupTable, float, double>("lookup_table_v2");
  r.Add<EmbeddingSeqPool, float, double>("fused_embedding_seq_pool");
}

}  // namespace oarlock
