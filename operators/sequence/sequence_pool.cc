#include "framework/op/registry.h"
#include "kernels/sequence/pool.h"

namespace oarlock {
namespace {

struct SequencePool final : OperatorWithKernel {
  In x;
  Out out, picked;
  Pooling pooling;
  float pad;

  void Describe(Schema& s) override {
    s.Doc("Folds each of the finest sequences into one row.");
    s.Choice("pooltype", pooling, {"SUM", "AVERAGE", "SQRT", "MAX", "MIN", "FIRST", "LAST"}, "AVERAGE",
             "SQRT divides the sum by the square root of the length");
    s.Attr("pad_value", pad, 0, "the result for an empty sequence");
    s.Input("X", x, "[rows, ...], with LoD").Grad();
    s.Output("Out", out, "[sequences, ...], with the coarser levels of X").Grad();
    SlotSpec& index = s.Output("MaxIndex", picked, "the row that gave each value").Optional().AnyType();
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
    const int64_t length = f.dims(x)[0] / std::max<int64_t>(f.dims(out)[0], 1);
    f.ForEach(f.numel(out),
              PoolSequences<T>{pooling, f.dims(x).width(), f.ReadOffsets(x), pad, f.Read<T>(x),
                               f.Write<T>(out), f.Write<int32_t>(picked)},
              4 + length);
  }

  template <class T>
  void Backward(Frame& f) const {
    Require(picked || (pooling != Pooling::kMax && pooling != Pooling::kMin), "input MaxIndex is missing");
    const int64_t* offsets = f.ReadOffsets(x);
    const int64_t* sequence_of = SegmentOfRows(f, offsets, f.lod(x).Sequences(-1), f.dims(x)[0]);
    f.ForEach(f.numel(x), PoolSequencesGrad<T>{pooling, f.dims(x).width(), offsets, sequence_of,
                                               f.Read<int32_t>(picked), f.Read<T>(out.grad), f.Write<T>(x.grad)});
  }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<SequencePool, float, double>("sequence_pool"); }

}  // namespace oarlock
