#include "framework/op/registry.h"
#include "kernels/sequence/pool.h"
#include "kernels/simd/sequence.h"

namespace oarlock {
namespace {

struct SequencePool final : OperatorWithKernel {
  In x;
  Out out, picked;
  Pooling pooling;
  float pad;

  void Describe(Schema& s) override {
    s.Doc("Folds each of the finest sequences into one row.");
    s.Choice("pooltype", pooling, {"SUM", "AVERAGE", "SQRT", "MAX", "MIN", "FIRST", "LAST"},
             "AVERAGE", "SQRT divides the sum by the square root of the length");
    s.Attr("pad_value", pad, 0, "the result for an empty sequence");
    s.Input("X", x, "[rows, ...], with LoD").Grad();
    s.Output("Out", out, "[sequences, ...], with the coarser levels of X").Grad();
    SlotSpec& index =
        s.Output("MaxIndex", picked, "the row that gave each value").Optional().AnyType();
    if (pooling == Pooling::kMax || pooling == Pooling::kMin) index.Saved();
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireLoD(x);
    const LoD& lod = c.lod(x);
    const Dims dims = c.dims(x).With(0, lod.Sequences(-1));
    c.Set(out, c.dtype(x), dims, lod.SliceLevels(0, lod.levels() - 1));
    c.Set(picked, DataType::kInt32, dims);
    c.Require(x, !picked || c.dims(x)[0] <= INT32_MAX, "must have fewer than 2^31 rows");
  }

  template <class T>
  void Compute(Frame& f) const {
    const PoolSequences<T> pool{pooling,      f.dims(x).width(), f.ReadOffsets(x),        pad,
                                f.Read<T>(x), f.Write<T>(out),   f.Write<int32_t>(picked)};
    const int64_t count = f.dims(out)[0];
    if (!f.context().on_host()) return f.ForEach(f.numel(out), pool);
    ParallelFor(count, Cost(f), [&](int64_t begin, int64_t end) { PoolOnLanes(pool, begin, end); });
  }

  template <class T>
  void Backward(Frame& f) const {
    Require(picked || (pooling != Pooling::kMax && pooling != Pooling::kMin),
            "input MaxIndex is missing");
    if (!x.grad) return;
    const int64_t count = f.lod(x).Sequences(-1);
    PoolSequencesGrad<T> grad{pooling,           f.dims(x).width(),       f.ReadOffsets(x),
                              nullptr,           f.Read<int32_t>(picked), f.Read<T>(out.grad),
                              f.Write<T>(x.grad)};
    if (f.context().on_host()) {
      return ParallelFor(count, Cost(f),
                         [&](int64_t begin, int64_t end) { PoolGradOnLanes(grad, begin, end); });
    }
    grad.sequence_of = SegmentOfRows(f, grad.offsets, count, f.dims(x)[0]);
    f.ForEach(f.numel(x), grad);
  }

  // Of one sequence.
  int64_t Cost(const Frame& f) const { return 8 + f.numel(x) / (2 * f.lod(x).Sequences(-1) + 1); }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<SequencePool, float, double>("sequence_pool"); }

}  // namespace oarlock
