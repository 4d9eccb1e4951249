// Ops that change dims and move no data.
#include "framework/op/registry.h"
#include "operators/tensor/arguments.h"

namespace oarlock {
namespace {

struct Reshaping : ViewOperator {
  void DescribeSlots(Schema& s) {
    DescribeView(s, s.type().ends_with('2') || s.type().ends_with("range"));
  }
  // Rows of another width are other rows, even if their number is unknown or 0.
  void SetDims(ShapeContext& c, const Dims& dims) const {
    SetView(c, dims);
    if (!c.lod(x).empty() && !Agree(dims.width(), c.dims(x).width())) c.Set(out, c.dtype(x), dims);
  }
  void SetViewOfRank(ShapeContext& c, int64_t rank) const {
    SetRank(c, out, c.dtype(x), rank);
    SetXShape(c, x_shape, x);
  }
};

struct Reshape final : Reshaping {
  IntList shape;

  void Describe(Schema& s) override {
    s.Doc("The same values under other dims.");
    DescribeSlots(s);
    shape.Describe(s, "shape", "Shape", "ShapeTensor",
                   "0 keeps the size of that axis, and one -1 takes the rest");
  }

  void InferShape(ShapeContext& c) const override {
    const std::optional<Dims> wanted = shape.Get(c);
    if (!wanted) return SetViewOfRank(c, shape.size(c));
    // Sizes that are kept cancel out, so -1 has a meaning even if they are 0 or unknown.
    Dims dims = *wanted;
    Dims rest = c.dims(x);
    int64_t given = 1;
    int open = -1;
    for (int axis = 0; axis < dims.rank(); ++axis) {
      if (dims[axis] == 0 && axis < rest.rank()) {
        dims[axis] = std::exchange(rest[axis], 1);
      } else if (dims[axis] < 0) {
        Require(dims[axis] == -1 && open < 0, "the shape ", *wanted,
                " may hold one -1, and no other negative size");
        open = axis;
      } else {
        given = DimMul(given, dims[axis]);
      }
    }
    const int64_t total = rest.numel();
    if (open >= 0 && total >= 0 && given > 0) dims[open] = total / given;
    const bool fits =
        open < 0 ? Agree(dims.numel(), c.numel(x)) : given > 0 && (total < 0 || total % given == 0);
    c.Require(x, fits, "must have as many elements as the shape ", *wanted);
    // Without the width of X, it is not known whether its rows, and so its LoD, are kept.
    if (open == 0 && !c.lod(x).empty() && c.dims(x).width() < 0) return SetViewOfRank(c, kUnknown);
    SetDims(c, dims);
  }
};

struct Squeeze final : Reshaping {
  Dims axes, scalar;

  void Describe(Schema& s) override {
    s.Doc("Drops axes of size 1.");
    DescribeSlots(s);
    s.Attr("axes", axes, {}, "those that may be dropped; empty for all");
    scalar = ScalarDims(s, "Out");
  }
  void InferShape(ShapeContext& c) const override {
    const Dims& from = c.dims(x);
    const uint32_t named = axes.empty() ? ~0U : AxisSet(from, axes);
    Dims dims;
    for (int axis = 0; axis < from.rank(); ++axis) {
      const bool may_drop = (named >> axis & 1) != 0;
      if (may_drop && from[axis] < 0) return SetViewOfRank(c, kUnknown);
      if (!may_drop || from[axis] != 1) dims.push_back(from[axis]);
    }
    SetDims(c, dims.empty() ? scalar : dims);
  }
};

struct Unsqueeze final : Reshaping {
  IntList axes;

  void Describe(Schema& s) override {
    s.Doc("Inserts axes of size 1.");
    DescribeSlots(s);
    axes.Describe(s, "axes", "AxesTensor", "AxesTensorList", "where, one after another");
  }
  void InferShape(ShapeContext& c) const override {
    const std::optional<Dims> places = axes.Get(c);
    if (!places) return SetViewOfRank(c, DimAdd(c.rank(x), axes.size(c)));
    Dims dims = c.dims(x);
    for (int64_t axis : *places) dims.Insert(dims.Concat({1}).Axis(axis), 1);
    SetDims(c, dims);
  }
};

struct Flatten final : Reshaping {
  int axis;

  void Describe(Schema& s) override {
    s.Doc("A matrix whose rows are the axes before `axis`.");
    DescribeSlots(s);
    s.Attr("axis", axis, 1).AtLeast(0);
  }
  void InferShape(ShapeContext& c) const override {
    if (c.rank(x) == 0) return SetDims(c, {1});
    c.RequireRankAtLeast(x, axis);
    SetDims(c, {c.dims(x).Product(0, axis), c.dims(x).Product(axis, c.rank(x))});
  }
};

struct FlattenRange final : Reshaping {
  int64_t start, stop;

  void Describe(Schema& s) override {
    s.Doc("Merges the axes from start_axis to stop_axis into one.");
    DescribeSlots(s);
    s.Attr("start_axis", start, 1);
    s.Attr("stop_axis", stop, 1);
  }
  void InferShape(ShapeContext& c) const override {
    const Dims& dims = c.dims(x);
    if (dims.empty()) return SetDims(c, {1});
    const int first = dims.Axis(start);
    const int last = dims.Axis(stop) + 1;
    Require(first < last, "start_axis ", start, " comes after stop_axis ", stop);
    SetDims(c, dims.Slice(0, first + 1)
                   .With(first, dims.Product(first, last))
                   .Concat(dims.Slice(last, dims.rank())));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const std::string version : {"", "2"}) {
    r.Add<Reshape>("reshape" + version);
    r.Add<Squeeze>("squeeze" + version);
    r.Add<Unsqueeze>("unsqueeze" + version);
    r.Add<Flatten>("flatten" + version);
  }
  r.Add<FlattenRange>("flatten_contiguous_range");
}

}  // namespace oarlock
