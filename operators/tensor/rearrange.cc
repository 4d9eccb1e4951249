// Ops that reorder or repeat all of a tensor.
#include <algorithm>
#include <bit>

#include "framework/op/registry.h"
#include "kernels/math/fold.h"
#include "kernels/tensor/elements.h"
#include "kernels/tensor/patterns.h"
#include "kernels/tensor/transpose.h"
#include "operators/tensor/arguments.h"

namespace oarlock {
namespace {

struct TransposeOp final : OperatorWithKernel {
  In x;
  Out out, x_shape;
  Dims order;  // for the gradient op, the inverse

  void Describe(Schema& s) override {
    s.Doc("Reorders the axes.");
    s.Input("X", x).Grad();
    s.Output("Out", out).Grad();
    if (s.type() == "transpose2")
      s.Output("XShape", x_shape, "[0, dims of X...]").Optional().SavedShape();
    Dims axes;
    s.Attr("axis", axes, {}, "the axis of X that each axis of Out is");
    s.Ignore({"data_format"});
    Require(std::popcount(AxisSet(axes, axes)) == axes.rank(), "attribute axis, ", axes,
            ", names an axis twice");
    order = axes;
    for (int i = 0; i < axes.rank(); ++i) {
      const int axis = axes.Axis(axes[i]);
      order[is_gradient() ? axis : i] = is_gradient() ? i : axis;
    }
  }

  void Reorder(ShapeContext& c, Slot from, Slot to) const {
    c.RequireRank(from, order.rank());
    c.Set(to, c.dtype(from), Permuted(c.dims(from), order), order[0] == 0 ? c.lod(from) : LoD());
  }
  void InferShape(ShapeContext& c) const override {
    Reorder(c, x, out);
    SetXShape(c, x_shape, x);
  }
  void InferGradShape(ShapeContext& c) const override {
    Reorder(c, out.grad, x.grad);
    if (x.grad && (x || x_shape)) c.mutable_tensor(x.grad).set_lod(c.lod(x ? x : x_shape));
  }

  void Move(Frame& f, Slot from, Slot to) const {
    if (to)
      Transpose(f, SizeOf(f.dtype(from)), f.dims(from), order, f.ReadBytes(from), f.WriteBytes(to));
  }
  void Compute(Frame& f) const { Move(f, x, out); }
  void Backward(Frame& f) const { Move(f, out.grad, x.grad); }
};

// One step of tiling: the dims before and after, with each tiled axis split in two.
struct TilingPass {
  Dims from;
  Dims to;
};

// Three axes at a time, so that the split dims stay within kMaxRank.
std::vector<TilingPass> TilingPasses(Dims from, const Dims& to) {
  std::vector<TilingPass> passes;
  do {
    TilingPass& pass = passes.emplace_back(TilingPass{{1}, {1}});
    for (int axis = 0; axis < from.rank(); ++axis) {
      const int64_t size = from[axis];
      if (size != to[axis] && pass.from.rank() < 7) {
        pass.from = pass.from.Concat({1, 1});
        pass.to = pass.to.Concat({to[axis] / size, 1});
        from[axis] = to[axis];
      }
      pass.from.back() *= size;
      pass.to.back() *= size;
    }
  } while (from != to);
  return passes;
}

// The expand ops and tile: each size of Out is a multiple of that of X.
struct Repeat final : OperatorWithKernel {
  In x, model;
  Out out;
  IntList sizes;
  bool counts;      // the list holds numbers of copies, rather than the dims of Out
  bool broadcasts;  // only sizes of 1 may grow

  void Describe(Schema& s) override {
    const std::string& type = s.type();
    counts = type == "tile" || type == "expand";
    broadcasts = type.ends_with("_v2");
    s.Doc(counts ? "Repeats the whole of X along each axis."
          : broadcasts
              ? "Broadcasts X to larger dims."
              : "Repeats the whole of X along each axis, to fill the dims of another tensor.");
    s.Input("X", x).Grad();
    s.Output("Out", out).Grad();
    if (type == "tile") sizes.Describe(s, "repeat_times", "RepeatTimes", "repeat_times_tensor");
    if (type == "expand") sizes.Describe(s, "expand_times", "ExpandTimes", "expand_times_tensor");
    if (type == "expand_v2")
      sizes.Describe(s, "shape", "Shape", "expand_shapes_tensor", "-1 keeps a size");
    if (type == "expand_as") s.Input("target_tensor", model).ShapeOnly();
    if (type == "expand_as_v2") {
      sizes.Describe(s, "target_shape", "", "");
      // Paddle 2.0 called the slot target_tensor.
      const bool early = s.desc() != nullptr && !s.desc()->Input("target_tensor").empty();
      s.Input(early ? "target_tensor" : "Y", model, "its dims, in place of the attribute")
          .ShapeOnly()
          .Optional();
    }
  }

  static Dims Padded(const Dims& dims, int rank) {
    return Dims::Filled(rank - dims.rank(), 1).Concat(dims);
  }

  void RequireMultiple(const ShapeContext& c, const Dims& dims) const {
    bool fits = dims.rank() >= c.rank(x);
    const Dims from = Padded(c.dims(x), dims.rank());
    for (int axis = 0; fits && axis < dims.rank(); ++axis) {
      fits = Agree(from[axis], dims[axis]) || from[axis] == 1 ||
             (!broadcasts && from[axis] > 0 && dims[axis] % from[axis] == 0);
    }
    c.Require(x, fits, "must repeat to fill dims ", dims);
  }

  void InferShape(ShapeContext& c) const override {
    const std::optional<Dims> given = model ? c.dims(model) : sizes.Get(c);
    if (!given)
      return SetRank(c, out, c.dtype(x),
                     sizes.size(c) < 0 ? kUnknown : std::max<int64_t>(sizes.size(c), c.rank(x)));
    Dims dims = counts ? Padded(*given, c.rank(x)) : *given;
    const Dims from = Padded(c.dims(x), dims.rank());
    for (int axis = 0; axis < dims.rank() && !model; ++axis) {
      const bool keeps = !counts && dims[axis] == -1 && axis >= dims.rank() - c.rank(x);
      Require(keeps || dims[axis] >= 0, "the sizes ", *given, " must not be negative");
      dims[axis] = keeps ? from[axis] : counts ? DimMul(dims[axis], from[axis]) : dims[axis];
    }
    RequireMultiple(c, dims);
    const bool repeats_rows = counts && Padded(*given, c.rank(x))[0] != 1;
    if (dims.rank() == c.rank(x) && !repeats_rows)
      return c.SetKeepingRows(out, c.dtype(x), dims, x);
    c.Set(out, c.dtype(x), dims);
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(static_cast<bool>(x), "input X is missing");
    RequireMultiple(c, c.dims(out.grad));
    c.Set(x.grad, c.dtype(out.grad), c.dims(x), c.lod(x));
  }

  void Compute(Frame& f) const {
    if (f.numel(out) == 0) return;
    const int64_t size = SizeOf(f.dtype(x));
    const void* from = f.ReadBytes(x);
    const std::vector<TilingPass> passes =
        TilingPasses(Padded(f.dims(x), f.rank(out)), f.dims(out));
    for (const TilingPass& pass : passes) {
      void* to =
          &pass == &passes.back() ? f.WriteBytes(out) : f.Scratch<char>(pass.to.numel() * size);
      BroadcastCopy(f, size, pass.from, from, pass.to, to);
      from = to;
    }
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    if (f.numel(out.grad) == 0) return f.context().Zero(f.Write<T>(x.grad), f.numel(x));
    const T* from = f.Read<T>(out.grad);
    const std::vector<TilingPass> passes =
        TilingPasses(Padded(f.dims(x), f.rank(out.grad)), f.dims(out.grad));
    for (auto pass = passes.rbegin(); pass != passes.rend(); ++pass) {
      T* to = pass + 1 == passes.rend() ? f.Write<T>(x.grad) : f.Scratch<T>(pass->from.numel());
      FoldTo(f, Fold::kSum, from, pass->to, pass->from, to);
      from = to;
    }
  }
};

// An op that keeps dims, and whose gradient is the same kind of move.
struct Shuffle : OperatorWithKernel {
  In x;
  Out out;

  void DescribeSlots(Schema& s) {
    s.Input("X", x).Grad();
    s.Output("Out", out).Grad();
  }
  Slot source() const { return is_gradient() ? out.grad : x; }
  Slot target() const { return is_gradient() ? x.grad : out; }

  virtual void Check(const ShapeContext& c) const = 0;
  virtual void Move(Frame& f, int64_t element_bytes, const Dims& dims, const void* from,
                    void* to) const = 0;

  void InferShape(ShapeContext& c) const final {
    Check(c);
    c.SetLike(target(), source());
  }
  void InferGradShape(ShapeContext& c) const final { InferShape(c); }
  void Compute(Frame& f) const {
    if (!target() || f.numel(source()) == 0) return;
    Move(f, SizeOf(f.dtype(source())), f.dims(source()), f.ReadBytes(source()),
         f.WriteBytes(target()));
  }
  void Backward(Frame& f) const { Compute(f); }
};

struct Flip final : Shuffle {
  Dims axes;

  void Describe(Schema& s) override {
    s.Doc("Reverses the order along some axes.");
    DescribeSlots(s);
    const bool early = s.desc() != nullptr && s.desc()->attrs.contains("dims");
    s.Attr(early ? "dims" : "axis", axes, {});
  }
  void Check(const ShapeContext& c) const override { AxisSet(c.dims(source()), axes); }
  void Move(Frame& f, int64_t element_bytes, const Dims& dims, const void* from,
            void* to) const override {
    const uint32_t flipped = AxisSet(dims, axes);
    Dims steps = dims.Strides();
    for (int axis = 0; axis < dims.rank(); ++axis) {
      if ((flipped >> axis & 1) == 0) continue;
      from = Advanced(from, (dims[axis] - 1) * steps[axis] * element_bytes);
      steps[axis] = -steps[axis];
    }
    StridedCopy(f, element_bytes, dims, from, steps, to, dims.Strides());
  }
};

struct Roll final : Shuffle {
  Dims axes;
  IntList shifts;

  void Describe(Schema& s) override {
    s.Doc("Shifts values along some axes; those that leave at the end come in at the front.");
    DescribeSlots(s);
    const bool early = s.desc() != nullptr && s.desc()->attrs.contains("dims");
    s.Attr(early ? "dims" : "axis", axes, {}, "empty to treat X as flat");
    shifts.Describe(s, "shifts", "ShiftsTensor", "");
  }
  void Check(const ShapeContext& c) const override {
    AxisSet(c.dims(source()), axes);
    Require(Agree(shifts.size(c), std::max(axes.rank(), 1)),
            "there must be one shift for each of the axes ", axes);
  }
  void Move(Frame& f, int64_t element_bytes, const Dims& dims, const void* from,
            void* to) const override {
    const Dims amounts = shifts.Get(f).value_or(Dims());
    for (int i = 0; i < amounts.rank(); ++i) {
      const auto [outer, size, inner] =
          axes.empty() ? AxisView{1, dims.numel(), 1} : Around(dims, axes[i]);
      const int64_t shift =
          (is_gradient() ? size - amounts[i] % size : size + amounts[i] % size) % size * inner;
      const int64_t rest = size * inner - shift;
      const Dims steps = {size * inner, 1};
      void* next = i + 1 == amounts.rank() ? to : f.Scratch<char>(dims.numel() * element_bytes);
      StridedCopy(f, element_bytes, {outer, rest}, from, steps,
                  Advanced(next, shift * element_bytes), steps);
      StridedCopy(f, element_bytes, {outer, shift}, Advanced(from, rest * element_bytes), steps,
                  next, steps);
      from = next;
    }
  }
};

struct Triangle final : Shuffle {
  int64_t diagonal;
  bool lower;

  void Describe(Schema& s) override {
    s.Doc("Keeps the lower or upper triangle of each matrix, and zeroes the rest.");
    DescribeSlots(s);
    s.Attr("diagonal", diagonal, 0, "the last one kept; those above the main one are positive");
    s.Attr("lower", lower, true);
  }
  void Check(const ShapeContext& c) const override { c.RequireRankAtLeast(source(), 2); }
  void Move(Frame& f, int64_t element_bytes, const Dims& dims, const void* from,
            void* to) const override {
    VisitSize(element_bytes, [&]<class T>(T) {
      f.ForEach(dims.numel(), KeepTriangle<T>{dims.back(), dims[dims.rank() - 2], diagonal, lower,
                                              static_cast<const T*>(from), static_cast<T*>(to)});
    });
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<TransposeOp>("transpose");
  r.Add<TransposeOp>("transpose2");
  for (const char* type : {"tile", "expand", "expand_v2", "expand_as", "expand_as_v2"})
    r.Add<Repeat>(type);
  r.Add<Flip>("flip");
  r.Add<Flip>("reverse");
  r.Add<Roll>("roll");
  r.Add<Triangle>("tril_triu");
}

}  // namespace oarlock
