// Ops that choose values by a mask or by ids, and those that encode ids.
#include "framework/op/registry.h"
#include "kernels/math/fold.h"
#include "kernels/sequence/move_rows.h"
#include "kernels/tensor/cast.h"
#include "kernels/tensor/elements.h"
#include "kernels/tensor/row_ids.h"
#include "kernels/tensor/strided_copy.h"
#include "operators/math/broadcast.h"
#include "operators/sparse/checked_ids.h"
#include "operators/tensor/arguments.h"

namespace oarlock {
namespace {

// Where a mask is true, as moves from there. On a device this waits for the count.
RowMoves TruePositions(Frame& f, const bool* mask, int64_t size) {
  auto* before = f.Scratch<int64_t>(size + 1);
  if (f.context().on_host()) {
    int64_t* next = before;
    for (int64_t i = 0; i < size; next += mask[i++] ? 1 : 0) *next = i;
    return {next - before, before};
  }
  Cast(f, DataType::kBool, mask, DataType::kInt64, before, size);
  f.context().Zero(before + size, 1);
  f.context().ExclusiveScan(before, size + 1);
  const int64_t count = f.context().Download(before + size);
  auto* positions = f.Scratch<int64_t>(count);
  f.ForEach(size, ListTruePositions{mask, before, positions});
  return {count, positions};
}

struct Where final : OperatorWithKernel {
  In condition, x, y;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("X where Condition is true, and Y elsewhere.");
    s.Input("Condition", condition).Saved().As(DataType::kBool);
    s.Input("X", x, "with the dims of Condition").Grad();
    s.Input("Y", y, "with the dims of Condition").Grad();
    s.Output("Out", out).Grad();
  }
  void InferShape(ShapeContext& c) const override {
    for (Slot slot : {x, y}) c.RequireDims(slot, c.dims(condition));
    c.SetLike(out, x);
  }
  void InferGradShape(ShapeContext& c) const override {
    c.RequireNumel(out.grad, c.numel(condition));
    for (const Port& port : {x, y}) c.SetLike(port.grad, out.grad);
  }

  void Choose(Frame& f, Slot yes, Slot no, Slot result) const {
    if (!result) return;
    VisitSize(SizeOf(f.dtype(result)), [&]<class T>(T) {
      f.ForEach(f.numel(result),
                ChooseElements<T>{f.Read<bool>(condition), static_cast<const T*>(f.ReadBytes(yes)),
                                  static_cast<const T*>(f.ReadBytes(no)),
                                  static_cast<T*>(f.WriteBytes(result))},
                1);
    });
  }
  void Compute(Frame& f) const { Choose(f, x, y, out); }
  void Backward(Frame& f) const {
    Choose(f, out.grad, {}, x.grad);
    Choose(f, {}, out.grad, y.grad);
  }
};

struct WhereIndex final : OperatorWithKernel {
  In condition;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("The coordinates of the values that are not zero.");
    s.Input("Condition", condition).As(DataType::kBool);
    s.Output("Out", out, "int64 [count, rank]").AnyType();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(condition, 1);
    c.Set(out, DataType::kInt64, {kUnknown, c.rank(condition)});
  }
  void Compute(Frame& f) const {
    const RowMoves found = TruePositions(f, f.Read<bool>(condition), f.numel(condition));
    f.Allocate(out, {found.count, f.rank(condition)});
    f.ForEach(found.count,
              CoordinatesOfRows{f.dims(condition), found.from_rows, f.Write<int64_t>(out)});
  }
};

struct MaskedSelect final : OperatorWithKernel {
  In x, mask;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("The values of X where Mask is true, with broadcasting.");
    s.Input("X", x).Grad();
    s.Input("Mask", mask).Saved().As(DataType::kBool);
    s.Output("Y", out, "[count]").Grad();
  }
  Aligned Operands(const ShapeContext& c) const { return RequireAligned(c, x, mask, -1); }

  void InferShape(ShapeContext& c) const override {
    Operands(c);
    c.Set(out, c.dtype(x), {kUnknown});
  }
  void InferGradShape(ShapeContext& c) const override {
    Operands(c);
    c.Set(x.grad, c.dtype(out.grad), c.dims(x), c.lod(x));
  }

  static const void* Expanded(Frame& f, Slot slot, const Dims& own, const Dims& dims) {
    if (own == dims) return f.ReadBytes(slot);
    const int64_t size = SizeOf(f.dtype(slot));
    void* copy = f.Scratch<char>(DimMul(dims.numel(), size));
    BroadcastCopy(f, size, own, f.ReadBytes(slot), dims, copy);
    return copy;
  }
  RowMoves Selected(Frame& f, const Aligned& dims) const {
    return TruePositions(f, static_cast<const bool*>(Expanded(f, mask, dims.y, dims.out)),
                         dims.out.numel());
  }

  void Compute(Frame& f) const {
    const Aligned dims = Operands(f);
    const RowMoves found = Selected(f, dims);
    f.Allocate(out, {found.count});
    MoveRows(f, found, SizeOf(f.dtype(x)), Expanded(f, x, dims.x, dims.out), f.WriteBytes(out));
  }
  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const Aligned dims = Operands(f);
    const RowMoves found = Selected(f, dims);
    f.RequireNumel(out.grad, found.count);
    T* grad = f.Write<T>(x.grad);
    T* terms = dims.x == dims.out ? grad : f.Scratch<T>(dims.out.numel());
    f.context().Zero(terms, dims.out.numel());
    MoveRows(f, {found.count, nullptr, found.from_rows}, sizeof(T), f.ReadBytes(out.grad), terms);
    FoldTo(f, Fold::kSum, terms, dims.out, dims.x, grad);
  }
};

struct Multiplex final : OperatorWithKernel {
  In ids;
  InList xs;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("Row i of Out is row i of the X that Ids[i] names.");
    s.Input("Ids", ids, "[rows, 1]").Saved().As(DataType::kInt64);
    s.Input("X", xs, "of equal dims").Grad();
    s.Output("Out", out).Grad();
  }
  void RequireRows(const ShapeContext& c, Slot model) const {
    c.RequireRankAtLeast(model, 1);
    c.RequireNumel(ids, c.dims(model)[0]);
  }
  void InferShape(ShapeContext& c) const override {
    RequireRows(c, xs[0]);
    for (Slot x : xs) c.RequireDims(x, c.dims(xs[0]));
    c.SetLike(out, xs[0]);
  }
  void InferGradShape(ShapeContext& c) const override {
    RequireRows(c, out.grad);
    for (const Port& x : xs) c.SetLike(x.grad, out.grad);
  }

  static void CopyRows(Frame& f, const int64_t* chosen, int64_t wanted, Slot from, Slot to) {
    VisitSize(SizeOf(f.dtype(to)), [&]<class T>(T) {
      f.ForEach(f.numel(to),
                CopyRowsWithId<T>{f.dims(to).width(), wanted, chosen,
                                  static_cast<const T*>(f.ReadBytes(from)),
                                  static_cast<T*>(f.WriteBytes(to))},
                1);
    });
  }
  void Compute(Frame& f) const {
    const int64_t* chosen = ReadIds(f, ids, {0, std::ssize(xs)});
    for (int64_t i = 0; i < std::ssize(xs); ++i) CopyRows(f, chosen, i, xs[i], out);
  }
  void Backward(Frame& f) const {
    for (int64_t i = 0; i < std::ssize(xs); ++i) {
      if (!xs[i].grad) continue;
      f.context().ZeroBytes(f.WriteBytes(xs[i].grad), f.tensor(xs[i].grad).bytes());
      CopyRows(f, f.Read<int64_t>(ids), i, out.grad, xs[i].grad);
    }
  }
};

struct OneHot final : OperatorWithKernel {
  In x, depth_tensor;
  Out out;
  int64_t depth;
  DataType dtype;
  bool appends, lenient;

  void Describe(Schema& s) override {
    appends = s.type() == "one_hot_v2";
    s.Doc("For each id, a row of zeros with a 1 at that position.");
    s.Input("X", x, appends ? "ids" : "ids, with a last axis of size 1").As(DataType::kInt64);
    s.Input("depth_tensor", depth_tensor, "in place of the attribute").Optional().Host();
    s.Output("Out", out, "[..., depth]").AnyType();
    s.Attr("depth", depth, -1);
    s.Attr("allow_out_of_range", lenient, false, "such an id gives only zeros");
    DescribeType(s, "dtype", dtype, DataType::kFloat32);
  }
  void InferShape(ShapeContext& c) const override {
    const std::optional<int64_t> size = c.ValueOr(depth_tensor, depth);
    Require(size.value_or(1) > 0, "the depth is ", size.value_or(1), ", but must be above 0");
    Dims dims = appends ? c.dims(x).Concat({1}) : c.dims(x);
    c.Require(x, appends || (dims.rank() > 1 && Agree(dims.back(), 1)), "must have dims [..., 1]");
    dims.back() = size.value_or(kUnknown);
    c.Set(out, dtype, dims, c.lod(x));
  }
  void Compute(Frame& f) const {
    const int64_t size = f.dims(out).back();
    const int64_t* ids = lenient ? f.Read<int64_t>(x) : ReadIds(f, x, {0, size});
    f.context().ZeroBytes(f.WriteBytes(out), f.tensor(out).bytes());
    VisitSize(SizeOf(dtype), [&]<class T>(T one) {
      const bool truth = true;
      Cast(f.worker().host, DataType::kBool, &truth, dtype, &one, 1);
      f.ForEach(f.numel(x), MarkHotColumns<T>{size, ids, static_cast<T*>(f.WriteBytes(out)), one});
    });
  }
};

struct ShardIndex final : OperatorWithKernel {
  In x;
  Out out;
  int64_t total, shards, shard, elsewhere;

  void Describe(Schema& s) override {
    s.Doc("Each id's position within one of several equal shards.");
    s.Input("X", x, "ids");
    s.Output("Out", out);
    s.Attr("index_num", total, 1, "the number of ids").Required().AtLeast(1);
    s.Attr("nshards", shards, 1).Required().AtLeast(1);
    s.Attr("shard_id", shard, 0).Required().Within(0, static_cast<double>(shards - 1));
    s.Attr("ignore_value", elsewhere, -1, "the result for an id of another shard");
  }
  void InferShape(ShapeContext& c) const override { c.SetLike(out, x); }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t count = f.numel(x);
    auto* ids = f.Scratch<int64_t>(count);
    Cast(f, kTypeOf<T>, f.ReadBytes(x), DataType::kInt64, ids, count);
    if (const auto bad = FirstIdOutside(f, ids, count, {0, total})) {
      Fail(f.NameOf(x), " holds ", f.context().Download(ids + *bad), " at position ", *bad,
           ", which is outside [0, ", total, ')');
    }
    f.ForEach(count, IndexInShard{(total - 1) / shards + 1, shard, elsewhere, ids, ids});
    Cast(f, DataType::kInt64, ids, kTypeOf<T>, f.WriteBytes(out), count);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Where>("where");
  r.Add<WhereIndex>("where_index");
  r.Add<MaskedSelect>("masked_select");
  r.Add<Multiplex>("multiplex");
  r.Add<OneHot>("one_hot");
  r.Add<OneHot>("one_hot_v2");
  r.Add<ShardIndex, int32_t, int64_t>("shard_index");
}

}  // namespace oarlock
