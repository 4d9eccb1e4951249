// Show and click counts as features, and the ops that pool many slots on the way.
#include "kernels/sparse/cvm.h"

#include <numeric>

#include "framework/op/registry.h"
#include "kernels/sequence/pool.h"
#include "kernels/simd/sequence.h"

namespace oarlock {
namespace {

// What becomes of the leading columns.
struct Counts {
  int64_t columns = 2;
  bool kept = true;

  int64_t skipped() const { return kept ? 0 : columns; }

  // The width of the result.
  int64_t Width(const ShapeContext& c, Slot x) const {
    c.RequireRank(x, 2);
    const int64_t width = c.dims(x)[1];
    c.Require(x, width < 0 || width >= columns, "must have ", columns, " columns or more");
    return width < 0 ? kUnknown : width - skipped();
  }

  template <class T>
  void Forward(Frame& f, int64_t rows, int64_t width, const T* x, T* out, int64_t stride) const {
    const int64_t result = width - skipped();
    f.ForEach(rows * result, CvmColumns<T>{result, skipped(), stride, x, out}, 1);
    if (kept && columns > 0) f.ForEach(rows, CvmLogs<T>{stride, out}, 24);
  }
};

struct Cvm final : OperatorWithKernel {
  In x, increments;
  Out y;
  Counts counts;

  void Describe(Schema& s) override {
    s.Doc("Turns the first two columns into log(shows + 1) and log(clicks + 1) less that.");
    s.Input("X", x, "[rows, width]").Grad();
    s.Input("CVM", increments, "[instances, 2]: stands for the gradient of those columns").Saved();
    s.Output("Y", y).Grad();
    s.Attr("use_cvm", counts.kept, true, "if false, the two columns are left out");
  }
  void InferShape(ShapeContext& c) const override {
    const int64_t width = counts.Width(c, x);
    c.Set(y, c.dtype(x), c.dims(x).With(1, width), c.lod(x));
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(static_cast<bool>(x), "input X is missing");
    OperatorBase::InferGradShape(c);
    c.RequireDims(increments, {c.lod(x).empty() ? c.dims(x)[0] : c.lod(x).Sequences(0), 2});
  }
  template <class T>
  void Compute(Frame& f) const {
    counts.Forward(f, f.dims(x)[0], f.dims(x)[1], f.Read<T>(x), f.Write<T>(y), f.dims(y)[1]);
  }
  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const LoD& lod = f.lod(x);
    const int64_t* instance_of = nullptr;
    if (!lod.empty()) {
      const int64_t* offsets =
          lod.levels() == 1 ? f.ReadOffsets(x) : f.context().Upload(lod.Absolute()[0]);
      instance_of = SegmentOfRows(f, offsets, lod.Sequences(0), f.dims(x)[0]);
    }
    f.ForEach(f.numel(x),
              CvmColumnsGrad<T>{f.dims(x)[1], 2, counts.skipped(), f.dims(y.grad)[1], instance_of,
                                f.Read<T>(increments), f.Read<T>(y.grad), f.Write<T>(x.grad)},
              1);
  }
};

// sequence_pool on each input, then perhaps cvm, then perhaps concat.
struct PoolSlots final : OperatorWithKernel {
  InList xs;
  In increments;
  OutList outs;
  Pooling pooling;
  Counts counts;
  float pad = 0;
  bool joined;

  void Describe(Schema& s) override {
    joined = s.type() != "fused_seqpool_cvm";
    const bool plain = s.type() == "fusion_seqpool_concat";
    s.Doc(plain    ? "sequence_pool on each input, with the results side by side."
          : joined ? "sequence_pool and cvm on each input, with the results side by side."
                   : "sequence_pool and cvm on each input.");
    s.Input("X", xs, "each [rows, width], with as many sequences as the others").Grad();
    s.Output("Out", outs).Grad();
    s.Choice("pooltype", pooling, {"SUM", "AVERAGE", "SQRT"}, "SUM");
    if (plain) {
      counts.columns = 0;
    } else {
      s.Input("CVM", increments, "[sequences, counts]: stands for the counts' gradient").Saved();
      s.Attr("use_cvm", counts.kept, true, "if false, the counts are left out");
    }
    if (joined) return s.Only("axis", 1);
    s.Attr("pad_value", pad, 0, "the pooled value of an empty sequence");
    s.Attr("cvm_offset", counts.columns, 2, "the leading columns that are counts").AtLeast(2);
  }

  void InferShape(ShapeContext& c) const override {
    const size_t wanted = joined ? 1 : xs.size();
    Require(outs.size() == wanted, "output Out needs ", wanted, " variables, but has ",
            outs.size());
    int64_t sequences = kUnknown;
    int64_t total = 0;
    for (size_t i = 0; i < xs.size(); ++i) {
      c.RequireLoD(xs[i]);
      const int64_t own = c.lod(xs[i]).Sequences(-1);
      c.Require(xs[i], Agree(own, sequences), "must have ", sequences, " sequences");
      sequences = Known(sequences, own);
      const int64_t width = counts.Width(c, xs[i]);
      total = DimAdd(total, width);
      if (!joined) c.Set(outs[i], c.dtype(xs[0]), {sequences, width});
    }
    if (!joined) return;
    Offsets each(sequences + 1);
    std::iota(each.begin(), each.end(), 0);
    c.Set(outs[0], c.dtype(xs[0]), {sequences, total},
          sequences < 0 ? LoD::Unknown(1) : LoD::OneLevel(each));
  }
  void InferGradShape(ShapeContext& c) const override {
    for (const Slot x : xs) Require(static_cast<bool>(x), "input X is missing");
    OperatorBase::InferGradShape(c);
    c.RequireDims(increments, {c.lod(xs[0]).Sequences(-1), counts.columns});
  }

  // Calls visit(input, its output, its first column there, room for its pooled rows).
  template <class T, class Visit>
  void ForSlots(Frame& f, int64_t sequences, const Visit& visit) const {
    int64_t widest = 0;
    for (const Slot x : xs) widest = std::max(widest, f.dims(x)[1]);
    T* pooled = f.Scratch<T>(sequences * widest);
    int64_t column = 0;
    for (size_t i = 0; i < xs.size(); ++i) {
      visit(xs[i], outs[joined ? 0 : i], column, pooled);
      if (joined) column += f.dims(xs[i])[1] - counts.skipped();
    }
  }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t count = f.lod(xs[0]).Sequences(-1);
    if (count == 0) return;
    ForSlots<T>(f, count, [&](Slot x, Slot out, int64_t column, T* pooled) {
      const int64_t width = f.dims(x)[1];
      const PoolSequences<T> pool{pooling,      width,  f.ReadOffsets(x), pad,
                                  f.Read<T>(x), pooled, nullptr};
      if (f.context().on_host()) {
        ParallelFor(count, 8 + f.numel(x) / count,
                    [&](int64_t begin, int64_t end) { PoolOnLanes(pool, begin, end); });
      } else {
        f.ForEach(count * width, pool);
      }
      counts.Forward<T>(f, count, width, pooled, f.Write<T>(out) + column, f.dims(out)[1]);
    });
  }

  template <class T>
  void Backward(Frame& f) const {
    const int64_t count = f.lod(xs[0]).Sequences(-1);
    if (count == 0) return;
    ForSlots<T>(f, count, [&](const Port& x, const Port& out, int64_t column, T* pooled) {
      if (!x.grad) return;
      const int64_t width = f.dims(x)[1];
      f.ForEach(
          count * width,
          CvmColumnsGrad<T>{width, counts.columns, counts.skipped(), f.dims(out.grad)[1], nullptr,
                            f.Read<T>(increments), f.Read<T>(out.grad) + column, pooled},
          1);
      PoolSequencesGrad<T> grad{pooling, width,  f.ReadOffsets(x),  nullptr,
                                nullptr, pooled, f.Write<T>(x.grad)};
      if (f.context().on_host()) {
        return ParallelFor(count, 8 + f.numel(x) / count,
                           [&](int64_t begin, int64_t end) { PoolGradOnLanes(grad, begin, end); });
      }
      grad.sequence_of = SegmentOfRows(f, grad.offsets, count, f.dims(x)[0]);
      f.ForEach(f.numel(x), grad);
    });
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Cvm, float, double>("cvm");
  for (const char* type :
       {"fusion_seqpool_concat", "fusion_seqpool_cvm_concat", "fused_seqpool_cvm"}) {
    r.Add<PoolSlots, float, double>(type);
  }
}

}  // namespace oarlock
