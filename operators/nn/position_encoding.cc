#include "kernels/nn/position_encoding.h"

#include "framework/op/registry.h"
#include "kernels/math/activation.h"
#include "kernels/sequence/segments.h"

namespace oarlock {
namespace {

struct AddPositionEncoding final : OperatorWithKernel {
  In x;
  Out out;
  float alpha, beta;

  void Describe(Schema& s) override {
    s.Doc(
        "alpha * X + beta * the sines and cosines that encode each row's position in its "
        "sequence.");
    s.Attr("alpha", alpha, 1).AtLeast(0);
    s.Attr("beta", beta, 1).AtLeast(0);
    s.Input("X", x, "[sequences, length, width], or [rows, width] with LoD").Grad();
    s.Output("Out", out, "dims and LoD of X").Grad();
  }

  void InferShape(ShapeContext& c) const override {
    c.Require(x, c.rank(x) == (c.lod(x).empty() ? 3 : 2), "must have rank 3, or rank 2 and LoD");
    c.Require(x, c.dims(x).back() == kUnknown || c.dims(x).back() % 2 == 0,
              "must have an even width");
    c.SetLike(out, x);
  }

  void InferGradShape(ShapeContext& c) const override { c.SetLike(x.grad, out.grad); }

  template <class T>
  void Compute(Frame& f) const {
    if (f.numel(x) == 0) return;
    const Dims& dims = f.dims(x);
    const int64_t* offsets = f.lod(x).empty() ? nullptr : f.ReadOffsets(x);
    const int64_t* sequence_of =
        offsets == nullptr ? nullptr : SegmentOfRows(f, offsets, f.lod(x).Sequences(-1), dims[0]);
    int64_t longest = dims[1];
    if (offsets != nullptr) longest = std::ranges::max(LengthsFromOffsets(f.lod(x).finest()));
    const int64_t half = dims.back() / 2;
    T* waves = f.Scratch<T>(longest * dims.back());
    f.ForEach(longest * half, PositionWaves<T>{half, beta, waves}, 100);
    ForEachRun(f, f.numel(x),
               AddPositionWaves<T>{dims.back(), dims[1], offsets, sequence_of, alpha, waves,
                                   f.Read<T>(x), f.Write<T>(out)},
               1);
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    Activate(f, Activation::Scale(alpha), f.Read<T>(out.grad), f.Write<T>(x.grad), f.numel(x.grad));
  }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<AddPositionEncoding, float, double>("add_position_encoding"); }

}  // namespace oarlock
