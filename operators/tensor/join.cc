// Ops that join tensors along an axis, or take one apart.
#include "kernels/tensor/join.h"

#include <algorithm>

#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "kernels/math/binary.h"
#include "kernels/tensor/strided_copy.h"
#include "operators/tensor/arguments.h"
#include "operators/tensor/memory_order.h"
#include "operators/tensor/reversed.h"

namespace oarlock {
namespace {

// A list that keeps its memory from step to step.
std::vector<ColumnPiece>& EmptyPieces() {
  thread_local std::vector<ColumnPiece> pieces;
  pieces.clear();
  return pieces;
}

// MoveColumns writes only to the side that its direction names.
void* Bytes(Frame& f, Slot slot, bool written) {
  return written ? f.WriteBytes(slot) : const_cast<void*>(f.ReadBytes(slot));
}

// Between `whole` and its parts along `axis`. `size_of` gives a part's size there.
void MoveParts(Frame& f, Joining direction, Slot whole, int axis, const std::vector<Port>& parts,
               bool gradients, FunctionRef<int64_t(size_t)> size_of) {
  if (!whole) return;
  const Layout layout = f.tensor(whole).layout();
  const AxisView view = Around(InMemoryOrder(f.dims(whole), layout), AxisInMemory(axis, layout));
  const bool joins = direction == Joining::kJoin;
  std::vector<ColumnPiece>& pieces = EmptyPieces();
  for (size_t i = 0; i < parts.size(); ++i) {
    const int64_t width = size_of(i) * view.inner;
    pieces.push_back({Bytes(f, gradients ? parts[i].grad : parts[i], !joins), width, width});
  }
  MoveColumns(f, direction, SizeOf(f.dtype(whole)), view.outer, pieces, Bytes(f, whole, joins));
}

struct AlongAxis : OperatorWithKernel {
  In axis_tensor;
  int64_t axis;

  void DescribeAxis(Schema& s) {
    s.Attr("axis", axis, 0);
    s.Input("AxisTensor", axis_tensor, "in place of the attribute").Optional().Host();
  }
  int AxisOf(const ShapeContext& c, Slot slot) const {
    return c.dims(slot).Axis(c.ValueOr(axis_tensor, axis).value_or(0));
  }
  bool AxisIsUnknown(const ShapeContext& c) const { return axis_tensor && !c.running(); }
};

struct Concat final : AlongAxis {
  InList xs;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("Joins tensors along an axis.");
    s.Input("X", xs).Grad();
    s.Output("Out", out, "with the LoD of the first X or, along axis 0, the sequences of all")
        .Grad();
    DescribeAxis(s);
    s.Ignore({"num", "sections"});  // as the gradient of split
  }
  bool KeepsLayout(const ShapeContext&) const override { return true; }

  LoD JoinedLoD(const ShapeContext& c) const {
    const int levels = c.lod(xs[0]).levels();
    if (levels == 0 || std::ranges::any_of(xs, [&](Slot x) { return c.lod(x).levels() != levels; }))
      return {};
    if (!c.running()) return LoD::Unknown(levels);
    std::vector<LoD> parts;
    for (Slot x : xs) parts.push_back(c.lod(x));
    return LoD::Concat(parts);
  }

  // The dims of Out.
  Dims Joined(const ShapeContext& c) const {
    c.RequireRankAtLeast(xs[0], 1);
    if (AxisIsUnknown(c)) return Dims::Filled(c.rank(xs[0]), kUnknown);
    const int at = AxisOf(c, xs[0]);
    Dims dims = c.dims(xs[0]).With(at, kUnknown);
    int64_t total = 0;
    for (Slot x : xs) {
      const Dims& part = c.dims(x);
      c.Require(x, Agree(part, dims), "must have dims ", dims);
      for (int i = 0; i < dims.rank(); ++i) dims[i] = i == at ? kUnknown : Known(dims[i], part[i]);
      total = DimAdd(total, part[at]);
    }
    return dims.With(at, total);
  }

  void InferShape(ShapeContext& c) const override {
    const Dims dims = Joined(c);
    c.Set(out, c.dtype(xs[0]), dims, AxisOf(c, xs[0]) == 0 ? JoinedLoD(c) : c.lod(xs[0]));
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(!xs.empty() && std::ranges::all_of(xs, [](Slot x) { return static_cast<bool>(x); }),
            "input X is missing");
    c.RequireDims(out.grad, Joined(c));
    for (const Port& x : xs) c.Set(x.grad, c.dtype(out.grad), c.dims(x), c.lod(x));
  }

  void Move(Frame& f, Joining direction, Slot whole) const {
    const int at = AxisOf(f, xs[0]);
    MoveParts(f, direction, whole, at, xs, is_gradient(),
              [&](size_t i) { return f.dims(xs[i])[at]; });
  }
  void Compute(Frame& f) const { Move(f, Joining::kJoin, out); }
  void Backward(Frame& f) const { Move(f, Joining::kSplit, out.grad); }
};

struct Split final : AlongAxis {
  In x;
  InList section_tensors;
  OutList outs;
  int64_t count;
  std::vector<int64_t> sections;

  void Describe(Schema& s) override {
    s.Doc("Cuts a tensor along an axis.");
    s.Input("X", x).Grad();
    s.Output("Out", outs, "with the LoD of X, unless the axis is 0").Grad();
    DescribeAxis(s);
    s.Attr("num", count, 0, "if not 0, the number of equal parts").AtLeast(0);
    s.Attr("sections", sections, {}, "the size of each part; one -1 takes the rest");
    s.Input("SectionsTensorList", section_tensors, "in place of the attribute").Optional().Host();
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      OpDesc op = Reversed("concat", forward, {{"axis", forward.Attr("axis", 0)}});
      op.inputs["AxisTensor"] = forward.Input("AxisTensor");
      builder.Emit(std::move(op));
    });
  }
  bool KeepsLayout(const ShapeContext&) const override { return true; }

  int64_t Section(const ShapeContext& c, size_t i) const {
    return section_tensors.empty() ? sections[i] : c.tensor(section_tensors[i]).ToScalar<int64_t>();
  }
  bool equal_parts() const { return count > 0 && section_tensors.empty(); }

  // The size of each equal part, or of the section that takes the rest.
  int64_t OpenSize(const ShapeContext& c, int at) const {
    const int64_t size = c.dims(x)[at];
    if (equal_parts()) {
      c.Require(x, size < 0 || size % count == 0, "must divide into ", count, " parts along axis ",
                at);
      return size < 0 ? kUnknown : size / count;
    }
    int64_t given = 0;
    bool open = false;
    for (size_t i = 0; i < outs.size(); ++i) {
      const int64_t section = Section(c, i);
      Require(section >= 0 || (section == -1 && !open),
              "the sections may hold one -1, and no other negative size");
      open |= section < 0;
      given = DimAdd(given, std::max<int64_t>(section, 0));
    }
    c.Require(x, size < 0 || size == given || (open && size > given),
              "must have the sum of the sections, ", given, ", along axis ", at);
    return size < 0 ? kUnknown : size - given;
  }
  int64_t SizeOfPart(const ShapeContext& c, size_t i, int64_t open_size) const {
    return equal_parts() || Section(c, i) < 0 ? open_size : Section(c, i);
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    const int64_t parts = equal_parts()             ? count
                          : section_tensors.empty() ? std::ssize(sections)
                                                    : std::ssize(section_tensors);
    Require(parts == std::ssize(outs), "it makes ", parts, " parts, but has ", outs.size(),
            " outputs");
    if (AxisIsUnknown(c)) {
      for (Slot out : outs) SetRank(c, out, c.dtype(x), c.rank(x));
      return;
    }
    const int at = AxisOf(c, x);
    const bool known = c.running() || section_tensors.empty();
    const int64_t open_size = known ? OpenSize(c, at) : kUnknown;
    for (size_t i = 0; i < outs.size(); ++i) {
      c.Set(outs[i], c.dtype(x), c.dims(x).With(at, known ? SizeOfPart(c, i, open_size) : kUnknown),
            at == 0 ? LoD() : c.lod(x));
    }
  }
  void Compute(Frame& f) const {
    const int at = AxisOf(f, x);
    const int64_t open_size = OpenSize(f, at);
    MoveParts(f, Joining::kSplit, x, at, outs, false,
              [&](size_t i) { return SizeOfPart(f, i, open_size); });
  }
};

// stack and unstack, each of which is the gradient of the other.
struct Stack final : OperatorWithKernel {
  std::vector<Port> parts;
  Port whole;
  int64_t axis;
  bool stacks;

  void Describe(Schema& s) override {
    stacks = s.type() == "stack";
    s.Doc(stacks ? "Joins tensors of equal dims along a new axis."
                 : "Takes a tensor apart along an axis, which is dropped.");
    s.Attr("axis", axis, 0);
    if (stacks) {
      s.Input("X", parts).Grad();
      s.Output("Y", whole).Grad();
    } else {
      s.Input("X", whole).Grad();
      s.Output(s.type() == "unbind" ? "Out" : "Y", parts).Grad();
      s.Ignore({"num"});
    }
  }
  bool joins() const { return stacks != is_gradient(); }
  Slot Own(const Port& port) const { return is_gradient() ? port.grad : port; }

  void InferShape(ShapeContext& c) const override {
    const auto set = [&](const Port& port, const Dims& dims, int at, Slot model) {
      const bool given = is_gradient() && port && c.dims(port) == dims;
      c.Set(Own(port), c.dtype(model), dims, given ? c.lod(port) : at > 0 ? c.lod(model) : LoD());
    };
    if (joins()) {
      const Slot first = Own(parts[0]);
      Dims dims = c.dims(first);
      for (const Port& part : parts) c.RequireDims(Own(part), dims);
      const int at = dims.Concat({1}).Axis(axis);
      dims.Insert(at, std::ssize(parts));
      return set(whole, dims, at, first);
    }
    c.RequireRankAtLeast(Own(whole), 1);
    Dims dims = c.dims(Own(whole));
    const int at = dims.Axis(axis);
    c.Require(Own(whole), Agree(dims[at], std::ssize(parts)), "must have size ", parts.size(),
              " along axis ", at);
    dims.Erase(at);
    for (const Port& part : parts) set(part, dims, at, Own(whole));
  }
  void InferGradShape(ShapeContext& c) const override { InferShape(c); }

  void Compute(Frame& f) const {
    if (!Own(whole)) return;
    MoveParts(f, joins() ? Joining::kJoin : Joining::kSplit, Own(whole),
              f.dims(Own(whole)).Axis(axis), parts, is_gradient(),
              [](size_t) { return int64_t{1}; });
  }
  void Backward(Frame& f) const { Compute(f); }
};

// partial_concat and partial_sum.
struct Partial final : OperatorWithKernel {
  InList xs;
  Out out;
  int64_t start, length;
  bool adds;

  void Describe(Schema& s) override {
    adds = s.type() == "partial_sum";
    s.Doc(adds ? "Adds up the same columns of several matrices."
               : "Joins the same columns of several matrices.");
    s.Input("X", xs, "[rows, width]").Grad();
    s.Output("Out", out).Grad();
    s.Attr("start_index", start, 0, "the first column; a negative one counts from the end");
    s.Attr("length", length, -1, "the number of columns; -1 for all the rest").AtLeast(-1);
  }

  int64_t First(int64_t width) const { return start < 0 ? start + width : start; }
  int64_t Length(int64_t width) const {
    return length >= 0 || width < 0 ? length : width - First(width);
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(xs[0], 2);
    const Dims& dims = c.dims(xs[0]);
    for (Slot x : xs) c.RequireDims(x, dims);
    const int64_t width = dims[1];
    c.Require(xs[0],
              width < 0 || (First(width) >= 0 && First(width) < width &&
                            Length(width) <= width - First(width)),
              "must hold the columns of start_index ", start, " and length ", length);
    c.Set(out, c.dtype(xs[0]), {dims[0], DimMul(Length(width), adds ? 1 : std::ssize(xs))},
          c.lod(xs[0]));
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(!xs.empty() && std::ranges::all_of(xs, [](Slot x) { return static_cast<bool>(x); }),
            "input X is missing");
    OperatorWithKernel::InferGradShape(c);
  }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t rows = f.dims(xs[0])[0];
    const int64_t width = f.dims(xs[0])[1];
    if (f.numel(out) == 0) return;
    std::vector<ColumnPiece>& pieces = EmptyPieces();
    for (Slot x : xs)
      pieces.push_back({const_cast<T*>(f.Read<T>(x)) + First(width), Length(width), width});
    T* result = f.Write<T>(out);
    MoveColumns(f, Joining::kJoin, sizeof(T), rows, std::span(pieces).first(adds ? 1 : xs.size()),
                result);
    const Walk walk({rows, Length(width)}, {Length(width), 1}, {width, 1});
    for (size_t i = 1; adds && i < xs.size(); ++i) {
      ApplyBinary(f, Binary::kAdd, walk, result, static_cast<const T*>(pieces[i].data), result);
    }
  }

  template <class T>
  void Backward(Frame& f) const {
    const int64_t width = f.dims(xs[0])[1];
    for (size_t i = 0; i < xs.size(); ++i) {
      if (!xs[i].grad || f.numel(xs[i]) == 0) continue;
      T* grad = f.Write<T>(xs[i].grad);
      f.context().Zero(grad, f.numel(xs[i]));
      StridedCopy(f, sizeof(T), {f.dims(xs[i])[0], Length(width)},
                  f.Read<T>(out.grad) + (adds ? 0 : i) * Length(width), f.dims(out.grad).Strides(),
                  grad + First(width), {width, 1});
    }
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Concat>("concat");
  r.Add<Split>("split");
  r.Add<Stack>("stack");
  r.Add<Stack>("unstack");
  r.Add<Stack>("unbind");
  r.Add<Partial, float, double, int32_t, int64_t>("partial_concat");
  r.Add<Partial, float, double, int32_t, int64_t>("partial_sum");
}

}  // namespace oarlock
