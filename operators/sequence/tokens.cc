#include "kernels/sequence/tokens.h"

#include <algorithm>

#include "framework/op/registry.h"
#include "kernels/sequence/segments.h"
#include "operators/sparse/checked_ids.h"

namespace oarlock {
namespace {

void RequireTokens(const ShapeContext& c, Slot slot) {
  c.RequireLoD(slot);
  c.Require(slot, Agree(c.dims(slot).width(), 1), "must have one value in a row");
}

struct SequenceEnumerate final : OperatorWithKernel {
  In x;
  Out out;
  int64_t window, pad;

  void Describe(Schema& s) override {
    s.Doc("For each id, the window of ids that starts at it.");
    s.Attr("win_size", window, 1).Required().AtLeast(1);
    s.Attr("pad_value", pad, 0, "fills a window past the end of its sequence");
    s.Input("X", x, "[rows, 1], with LoD");
    s.Output("Out", out, "[rows, win_size]");
  }
  void InferShape(ShapeContext& c) const override {
    RequireTokens(c, x);
    c.Set(out, c.dtype(x), {c.dims(x)[0], window}, c.lod(x));
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t* offsets = f.ReadOffsets(x);
    f.ForEach(f.numel(out),
              EnumerateWindows<T>{window, offsets,
                                  SegmentOfRows(f, offsets, f.lod(x).Sequences(-1), f.numel(x)),
                                  static_cast<T>(pad), f.Read<T>(x), f.Write<T>(out)});
  }
};

struct SequenceErase final : OperatorWithKernel {
  In x;
  Out out;
  std::vector<int64_t> tokens;

  void Describe(Schema& s) override {
    s.Doc("Drops the given ids from each sequence.");
    s.Attr("tokens", tokens, {});
    s.Input("X", x, "[rows, 1], with LoD");
    s.Output("Out", out);
    std::ranges::sort(tokens);
  }
  void InferShape(ShapeContext& c) const override {
    RequireTokens(c, x);
    c.Set(out, c.dtype(x), {kUnknown, 1}, c.running() ? LoD() : LoD::Unknown(c.lod(x).levels()));
  }
  template <class T>
  void Compute(Frame& f) const {
    const T* ids = f.Read<T>(x);
    T* kept = f.Scratch<T>(f.numel(x));
    std::vector<Offsets> levels = f.lod(x).ToVectors();
    int64_t row = 0;
    int64_t count = 0;
    for (int64_t& offset : levels.back()) {
      for (; row < offset; ++row) {
        if (!std::ranges::binary_search(tokens, int64_t{ids[row]})) kept[count++] = ids[row];
      }
      offset = count;
    }
    f.Allocate(out, {count, 1}, LoD(std::move(levels)));
    f.context().Copy(f.Write<T>(out), kept, count);
  }
};

struct SequenceMask final : OperatorWithKernel {
  In x, max_length_input;
  Out y;
  int64_t max_length;
  DataType dtype;

  void Describe(Schema& s) override {
    s.Doc("Y[..., j] is 1 where j < X[...], and 0 elsewhere.");
    s.Attr("maxlen", max_length, -1, "the last dim of Y; below 0 for the largest value of X");
    s.Attr("out_dtype", dtype, DataType::kInt64);
    s.Input("X", x, "lengths").As(DataType::kInt64);
    s.Input("MaxLenTensor", max_length_input, "takes the place of maxlen").Optional().Host();
    s.Output("Y", y).AnyType();
  }
  void InferShape(ShapeContext& c) const override {
    Require(dtype != DataType::kNone, "attribute out_dtype must name a type");
    c.Set(y, dtype,
          c.dims(x).Concat(
              {std::max(c.ValueOr(max_length_input, max_length).value_or(kUnknown), kUnknown)}));
  }
  void Compute(Frame& f) const {
    if (f.dims(y).back() < 0) {
      int64_t longest = 0;
      for (const int64_t length : f.Fetch<int64_t>(x)) longest = std::max(longest, length);
      f.Allocate(y, f.dims(x).Concat({longest}));
    }
    f.ForEach(f.numel(y),
              MaskLengths{f.dims(y).back(), f.Read<int64_t>(x), dtype, f.WriteBytes(y)});
  }
};

struct SequenceScatter final : OperatorWithKernel {
  In x, ids, updates;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("Adds sequence i of Updates to row i of X, at the positions that Ids gives.");
    s.Input("X", x, "[sequences, ...]").Grad();
    s.Input("Ids", ids, "[rows, 1], with LoD").As(DataType::kInt64).Saved();
    s.Input("Updates", updates, "[rows, 1]").Grad();
    s.Output("Out", out).Grad();
  }
  void Check(const ShapeContext& c, Slot table) const {
    RequireTokens(c, ids);
    c.RequireNumel(updates, c.numel(ids));
    c.RequireRankAtLeast(table, 1);
    c.RequireDims(table, c.dims(table).With(0, c.lod(ids).Sequences(-1)));
  }
  void InferShape(ShapeContext& c) const override {
    Check(c, x);
    c.SetLike(out, x);
  }
  void InferGradShape(ShapeContext& c) const override {
    Check(c, out.grad);
    c.SetLike(x.grad, out.grad);
    if (updates.grad) c.Set(updates.grad, c.dtype(out.grad), c.dims(updates), c.lod(updates));
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t columns = f.dims(x).width();
    f.context().Copy(f.Write<T>(out), f.Read<T>(x), f.numel(x));
    f.ForEach(f.dims(x)[0],
              ScatterSequence<T>{columns, f.ReadOffsets(ids), ReadIds(f, ids, {0, columns}),
                                 f.Read<T>(updates), f.Write<T>(out)},
              16);
  }
  template <class T>
  void Backward(Frame& f) const {
    const int64_t columns = f.dims(out.grad).width();
    if (x.grad) f.context().Copy(f.Write<T>(x.grad), f.Read<T>(out.grad), f.numel(x.grad));
    if (!updates.grad) return;
    f.ForEach(f.dims(out.grad)[0],
              ScatterSequenceGrad<T>{columns, f.ReadOffsets(ids), ReadIds(f, ids, {0, columns}),
                                     f.Read<T>(out.grad), f.Write<T>(updates.grad)},
              16);
  }
};

struct GatherTree final : OperatorWithKernel {
  In ids, parents;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("The whole sequence of each beam, traced back from the last step.");
    s.Input("Ids", ids, "[steps, batch, beams]");
    s.Input("Parents", parents, "the beam that each id continues").As(DataType::kInt64);
    s.Output("Out", out);
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRank(ids, 3);
    c.RequireDims(parents, c.dims(ids));
    c.SetLike(out, ids);
  }
  template <class T>
  void Compute(Frame& f) const {
    const Dims& dims = f.dims(ids);
    f.ForEach(dims.width(),
              TraceBeams<T>{dims[0], dims.width(), dims[2], f.Read<T>(ids),
                            ReadIds(f, parents, {0, dims[2]}), f.Write<T>(out)},
              4 * dims[0]);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<SequenceEnumerate, int32_t, int64_t>("sequence_enumerate");
  r.Add<SequenceErase, int32_t, int64_t>("sequence_erase").HostOnly();
  r.Add<SequenceMask>("sequence_mask");
  r.Add<SequenceScatter, float, double>("sequence_scatter");
  r.Add<GatherTree, int32_t, int64_t>("gather_tree");
}

}  // namespace oarlock
