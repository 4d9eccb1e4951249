// Paddle's DynamicRNN: sequences ranked by length, and cut into one batch for each time step.
#include <algorithm>

#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "operators/control/chosen_rows.h"

namespace oarlock {
namespace {

const RankTable& TableOf(const ShapeContext& c, Slot slot) {
  return c.variable(slot).Get<RankTable>();
}

int64_t Longest(const RankTable& table) { return table.items.empty() ? 0 : table.items[0].length; }

// The sequences that have a step `step`.
int64_t Running(const RankTable& table, int64_t step) {
  return std::ranges::partition_point(
             table.items, [&](const RankTable::Item& item) { return item.length > step; }) -
         table.items.begin();
}

// The ranked level's offsets.
Offsets OffsetsOf(const RankTable& table) {
  std::vector<int64_t> lengths(table.items.size());
  for (const auto& [index, length] : table.items) lengths[index] = length;
  return OffsetsFromLengths(lengths);
}

// For each item of each step in turn, where it stands among the items of all sequences.
std::vector<int64_t> StepOrder(const RankTable& table) {
  const Offsets offsets = OffsetsOf(table);
  std::vector<int64_t> order;
  for (int64_t step = 0; step < Longest(table); ++step) {
    for (const auto& item : std::span(table.items).first(Running(table, step)))
      order.push_back(offsets[item.index] + step);
  }
  return order;
}

std::vector<int64_t> Inverse(const std::vector<int64_t>& order) {
  std::vector<int64_t> inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

// The gradient is another op from X to Out, with the same rank table.
Schema::GradientMaker UndoneBy(const char* type) {
  return [type](const OpDesc& forward, GradientBuilder& builder) {
    builder.Emit(
        {type,
         {{"X", {GradName(forward.OnlyOutput("Out"))}}, {"RankTable", forward.Input("RankTable")}},
         {{"Out", {GradName(forward.OnlyInput("X"))}}}});
  };
}

struct MakeRankTable final : OperatorBase {
  In x;
  Out out;
  int level;

  void Describe(Schema& s) override {
    s.Doc("Ranks the sequences of one LoD level, longest first.");
    s.Input("X", x).ShapeOnly();
    s.Output("Out", out).AnyKind();
    s.Attr("level", level, 0).AtLeast(0);
  }
  void InferShape(ShapeContext& c) const override {
    c.Require(x, c.lod(x).levels() > level, "must have more than ", level, " LoD levels");
    c.mutable_variable(out).Become<RankTable>().coarser = c.lod(x).SliceLevels(0, level);
  }
  void Run(Frame& f) const override {
    InferShape(f);
    auto& items = f.mutable_variable(out).Become<RankTable>().items;
    items.clear();
    for (const int64_t length : LengthsFromOffsets(f.lod(x)[level]))
      items.push_back({std::ssize(items), length});
    std::ranges::stable_sort(items, std::greater(), &RankTable::Item::length);
  }
};

struct MaxSequenceLength final : OperatorBase {
  In table;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("The length of the longest sequence in a rank table.");
    s.Input("RankTable", table).AnyKind();
    s.Output("Out", out, "int64 [1]").Host();
  }
  void InferShape(ShapeContext& c) const override { c.Set(out, DataType::kInt64, {1}); }
  void Run(Frame& f) const override {
    f.Allocate(out, {1});
    *f.Write<int64_t>(out) = Longest(TableOf(f, table));
  }
};

struct TensorToArray final : OperatorBase {
  In x, table;
  Out out;

  void Describe(Schema& s) override {
    s.Doc(
        "Element t of the array holds step t of each sequence that is long enough, in rank order.");
    s.Input("X", x).Grad();
    s.Input("RankTable", table).AnyKind();
    s.Output("Out", out).AnyKind().Grad();
    s.GradientOps(UndoneBy("array_to_lod_tensor"));
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    Tensor element = FromLevel(c.tensor(x), TableOf(c, table).coarser.levels() + 1);
    element.Resize(element.dtype(), element.dims().With(0, kUnknown));
    c.mutable_variable(out) = TensorArray{element};
  }
  void Run(Frame& f) const override {
    const RankTable& ranks = TableOf(f, table);
    const Tensor items = FromLevel(f.tensor(x), ranks.coarser.levels() + 1);
    const std::vector<int64_t> order = StepOrder(ranks);
    f.Require(x, CountItems(items) == std::ssize(order),
              "must have the sequences of the rank table");
    const auto [lod, rows] = ChooseItems(items.lod(), order);
    Tensor steps(items.dtype(), items.dims(), f.context().place());
    steps.set_lod(lod);
    MoveRows(f, {std::ssize(rows), f.context().Upload(rows)}, RowBytes(items), items.raw(),
             steps.mutable_raw());
    TensorArray array;
    for (int64_t step = 0, begin = 0; step < Longest(ranks); begin += Running(ranks, step++)) {
      array.push_back(steps.Sequences(begin, begin + Running(ranks, step)));
    }
    // DynamicRNN reads step 0 for the size of its first memory, even if there is no step.
    if (ranks.items.empty()) array.push_back(steps);
    f.mutable_variable(out) = std::move(array);
  }
};

struct ArrayToTensor final : OperatorBase {
  In array, table;
  Out out;
  Dims declared;

  void Describe(Schema& s) override {
    s.Doc("Puts the steps of lod_tensor_to_array back into sequences.");
    s.Input("X", array).AnyKind().Grad();
    s.Input("RankTable", table).AnyKind();
    s.Output("Out", out).Grad();
    s.GradientOps(UndoneBy("lod_tensor_to_array"));
    const VarDesc* var =
        s.desc() != nullptr ? s.site().program->FindVar(s.site().block, s.desc()->OnlyOutput("Out"))
                            : nullptr;
    if (var != nullptr) declared = var->type.dims;
  }
  void InferShape(ShapeContext& c) const override {
    const Tensor& element = c.variable(array).Get<TensorArray>().at(0);
    c.SetUnknown(out, element.dtype());
    c.mutable_tensor(out).set_lod(
        LoD::Unknown(TableOf(c, table).coarser.levels() + 1 + element.lod().levels()));
  }

  // All the steps, one after another. One that was never written, as a gradient may be, is zeros.
  Tensor JoinSteps(Frame& f, const RankTable& ranks) const {
    TensorArray steps = f.variable(array).Get<TensorArray>();
    steps.resize(Longest(ranks));
    const auto first = std::ranges::find_if(steps, &Tensor::has_value);
    const Dims model = first != steps.end() ? first->dims() : declared;
    Require(!model.empty() && model.With(0, 0).known(),
            "the array is empty or holds scalars, and the dims of Out are not declared");
    Dims dims = model.With(0, 0);
    std::vector<LoD> lods;
    for (int64_t step = 0; step < std::ssize(steps); ++step) {
      Tensor& element = steps[step];
      if (!element.has_value()) element.Resize(f.dtype(out), model.With(0, Running(ranks, step)));
      Require(element.dtype() == f.dtype(out) && element.dims().With(0, dims[0]) == dims &&
                  CountItems(element) == Running(ranks, step),
              "element ", step, " is a ", element, ", but ", Running(ranks, step),
              " sequences of dims ", model.With(0, kUnknown), " reach that step");
      dims[0] += element.dims()[0];
      lods.push_back(element.lod());
    }
    Tensor joined(f.dtype(out), dims, f.context().place());
    if (!lods.empty()) joined.set_lod(LoD::Concat(lods));
    int64_t row = 0;
    for (const Tensor& element : steps) {
      void* to = joined.Rows(row, row + element.dims()[0]).mutable_raw();
      element.buffer() ? f.context().CopyBytes(to, element.raw(), element.bytes())
                       : f.context().ZeroBytes(to, element.bytes());
      row += element.dims()[0];
    }
    return joined;
  }

  void Run(Frame& f) const override {
    const RankTable& ranks = TableOf(f, table);
    GatherItems(f, JoinSteps(f, ranks), Inverse(StepOrder(ranks)), out);
    std::vector<Offsets> levels = ranks.coarser.ToVectors();
    levels.push_back(OffsetsOf(ranks));
    for (Offsets& finer : f.lod(out).ToVectors()) levels.push_back(std::move(finer));
    f.mutable_tensor(out).set_lod(LoD(std::move(levels)));
  }
};

struct Reorder final : OperatorBase {
  In x, table;
  Out out;
  bool undoes;

  void Describe(Schema& s) override {
    undoes = s.type().ends_with("_grad");
    s.Doc(undoes ? "The gradient of reorder_lod_tensor_by_rank."
                 : "Puts the sequences of X, or its rows, in rank order.");
    s.Input("X", x).Grad();
    s.Input("RankTable", table).AnyKind();
    s.Output("Out", out).Grad();
    s.GradientOps(
        UndoneBy(undoes ? "reorder_lod_tensor_by_rank" : "reorder_lod_tensor_by_rank_grad"));
  }
  void InferShape(ShapeContext& c) const override { c.SetLike(out, x); }
  void Run(Frame& f) const override {
    std::vector<int64_t> order;
    for (const RankTable::Item& item : TableOf(f, table).items) order.push_back(item.index);
    f.Require(x, CountItems(f.tensor(x)) == std::ssize(order), "must have ", order.size(),
              " sequences or rows");
    GatherItems(f, f.tensor(x), undoes ? Inverse(order) : order, out);
  }
};

struct ShrinkMemory final : OperatorWithKernel {
  In x, index, table;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("Keeps the leading rows or sequences of X: one for each sequence that is longer than I.");
    s.Input("X", x).Grad().AnyType();
    s.Input("I", index).Host();
    s.Input("RankTable", table).AnyKind();
    s.Output("Out", out).Grad().AnyType();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    const std::optional<int64_t> step = c.ValueOr<int64_t>(index, 0);
    if (!step) return c.Set(out, c.dtype(x), c.dims(x).With(0, kUnknown), c.lod(x));
    const Tensor kept = c.tensor(x).Sequences(0, Running(TableOf(c, table), *step));
    c.Set(out, kept.dtype(), kept.dims(), kept.lod());
  }
  void InferGradShape(ShapeContext& c) const override {
    c.Require(out.grad,
              c.dtype(out.grad) == c.dtype(x) && (!c.running() || c.numel(out.grad) <= c.numel(x)),
              "must be no larger than X, and of its type");
    c.SetLike(x.grad, x);
  }
  void Compute(Frame& f) const {
    f.context().CopyBytes(f.WriteBytes(out), f.ReadBytes(x), f.tensor(out).bytes());
  }
  void Backward(Frame& f) const {
    f.context().ZeroBytes(f.WriteBytes(x.grad), f.tensor(x).bytes());
    f.context().CopyBytes(f.WriteBytes(x.grad), f.ReadBytes(out.grad), f.tensor(out.grad).bytes());
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<MakeRankTable>("lod_rank_table");
  r.Add<MaxSequenceLength>("max_sequence_len");
  r.Add<TensorToArray>("lod_tensor_to_array");
  r.Add<ArrayToTensor>("array_to_lod_tensor");
  r.Add<Reorder>("reorder_lod_tensor_by_rank");
  r.Add<Reorder>("reorder_lod_tensor_by_rank_grad");
  r.Add<ShrinkMemory>("shrink_rnn_memory");
}

}  // namespace oarlock
