// Sending values into branches, and bringing their results together.
#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "operators/control/chosen_rows.h"
#include "operators/control/turns.h"

namespace oarlock {
namespace {

Names Grads(Names names) {
  std::ranges::transform(names, names.begin(), GradName);
  return names;
}

// select_input has many inputs, and select_output many outputs.
struct Select final : OperatorBase {
  InList xs;
  In mask;
  OutList outs;

  void Describe(Schema& s) override {
    const bool gathers = s.type() == "select_input";
    s.Doc(gathers ? "The input that Mask names. The others need no value."
                  : "Copies X to the output that Mask names. The others get no value.");
    s.Input("X", xs).AnyKind().Grad();
    s.Input("Mask", mask, "one integer").Host();
    s.Output("Out", outs).AnyKind().MayBeUnset().Grad();
    s.GradientOps([gathers](const OpDesc& forward, GradientBuilder& builder) {
      builder.Emit({gathers ? "select_output" : "select_input",
                    {{"X", Grads(forward.Output("Out"))}, {"Mask", forward.Input("Mask")}},
                    {{"Out", Grads(forward.Input("X"))}}});
    });
  }
  void InferShape(ShapeContext& c) const override {
    Require(xs.size() == 1 || outs.size() == 1,
            "it cannot have both several inputs and several outputs");
    const Variable& first = c.variable(xs[0]);
    for (const Slot x : xs) {
      const bool alike = c.variable(x).kind_name() == first.kind_name() &&
                         (!first.has_tensor() || c.dtype(x) == c.dtype(xs[0]));
      c.Require(x, alike, "must be of the same type as the first, ", first);
    }
    for (const Slot out : outs) {
      c.mutable_variable(out) = first;
      if (xs.size() > 1 && first.Is<Tensor>()) c.SetUnknown(out, c.dtype(xs[0]));
    }
  }
  void Run(Frame& f) const override {
    f.RequireNumel(mask, 1);
    const auto branch = f.tensor(mask).ToScalar<int64_t>();
    const auto branches = std::max(std::ssize(xs), std::ssize(outs));
    Require(branch >= 0 && branch < branches, f.NameOf(mask), " is ", branch, ", but there are ",
            branches, " branches");
    for (const Slot out : outs) f.mutable_variable(out).Clear();
    f.Assign(f.mutable_variable(outs[outs.size() > 1 ? branch : 0]),
             f.variable(xs[xs.size() > 1 ? branch : 0]));
  }
};

// The positions at which a mask is false, and those at which it is true.
std::array<std::vector<int64_t>, 2> Partition(const Frame& f, Slot mask) {
  std::array<std::vector<int64_t>, 2> sides;
  int64_t position = 0;
  for (const bool value : f.Fetch<bool>(mask)) sides[value ? 1 : 0].push_back(position++);
  return sides;
}

struct SplitByMask final : OperatorBase {
  In x, mask;
  Out sides[2];
  int level;

  void Describe(Schema& s) override {
    s.Doc("Divides the sequences of X, or its rows, by a mask.");
    s.Input("X", x).Grad();
    s.Input("Mask", mask, "a bool for each").Host();
    s.Output("OutFalse", sides[0]).Optional().Grad();
    s.Output("OutTrue", sides[1]).Optional().Grad();
    s.Attr("level", level, 0, "the LoD level of the sequences").AtLeast(0);
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      builder.Emit({"merge_lod_tensor",
                    {{"InTrue", Grads(forward.Output("OutTrue"))},
                     {"InFalse", Grads(forward.Output("OutFalse"))},
                     {"Mask", forward.Input("Mask")},
                     {"X", forward.Input("X")}},
                    {{"Out", Grads(forward.Input("X"))}},
                    forward.attrs});
    });
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    for (const Slot side : sides)
      c.Set(side, c.dtype(x), c.dims(x).With(0, kUnknown), FromLevel(c.tensor(x), level).lod());
  }
  void Run(Frame& f) const override {
    const Tensor items = FromLevel(f.tensor(x), level);
    f.RequireNumel(mask, CountItems(items));
    const auto chosen = Partition(f, mask);
    for (int side = 0; side < 2; ++side) GatherItems(f, items, chosen[side], sides[side]);
  }
};

struct MergeByMask final : OperatorBase {
  In x, mask;
  In sides[2];
  Out out;
  int level;

  void Describe(Schema& s) override {
    s.Doc("Undoes split_lod_tensor. A side that the mask never picks needs no value.");
    s.Input("X", x, "gives the LoD levels above `level`").ShapeOnly();
    s.Input("Mask", mask).Host();
    s.Input("InFalse", sides[0]).MayBeUnset().Grad();
    s.Input("InTrue", sides[1]).MayBeUnset().Grad();
    s.Output("Out", out).Grad();
    s.Attr("level", level, 0).AtLeast(0);
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      builder.Emit({"split_lod_tensor",
                    {{"X", Grads(forward.Output("Out"))}, {"Mask", forward.Input("Mask")}},
                    {{"OutTrue", Grads(forward.Input("InTrue"))},
                     {"OutFalse", Grads(forward.Input("InFalse"))}},
                    forward.attrs});
    });
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(sides[0], 1);
    c.Set(out, c.dtype(sides[0]), c.dims(sides[0]).With(0, kUnknown),
          LoD::Unknown(std::min(level, c.lod(x).levels()) + c.lod(sides[0]).levels()));
  }
  void Run(Frame& f) const override {
    const auto chosen = Partition(f, mask);
    const Tensor& model =
        f.tensor(sides[chosen[0].empty() && f.variable(sides[1]).has_value() ? 1 : 0]);
    Require(model.has_value() && model.rank() > 0, "neither side has rows");
    std::vector<int64_t> order(
        f.numel(mask));  // for each item, its place among those of both sides
    std::vector<LoD> lods;
    int64_t count = 0;
    for (int side = 0; side < 2; ++side) {
      if (chosen[side].empty()) continue;
      const Tensor& part = f.tensor(sides[side]);
      f.Require(sides[side],
                part.has_value() && part.dtype() == f.dtype(out) &&
                    part.dims().With(0, 0) == model.dims().With(0, 0) &&
                    CountItems(part) == std::ssize(chosen[side]),
                "must have ", chosen[side].size(),
                " rows or sequences like those of the other side");
      for (const int64_t position : chosen[side]) order[position] = count++;
      lods.push_back(part.lod());
    }
    const LoD lod = ChooseItems(lods.empty() ? LoD() : LoD::Concat(lods), order).first;
    std::vector<Offsets> levels =
        f.lod(x).SliceLevels(0, std::min(level, f.lod(x).levels())).ToVectors();
    for (Offsets& finer : lod.ToVectors()) levels.push_back(std::move(finer));
    f.Allocate(out, model.dims().With(0, lod.empty() ? count : lod.rows()), LoD(std::move(levels)));
    for (int side = 0; side < 2; ++side) {
      const std::vector<int64_t> rows = ChooseItems(lod, chosen[side]).second;
      MoveRows(f, {std::ssize(rows), nullptr, f.context().Upload(rows)}, RowBytes(model),
               f.ReadBytes(sides[side]), f.WriteBytes(out));
    }
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Select>("select_input");
  r.Add<Select>("select_output");
  r.Add<SplitByMask>("split_lod_tensor");
  r.Add<MergeByMask>("merge_lod_tensor");
}

}  // namespace oarlock
