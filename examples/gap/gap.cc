// Global average pooling: the custom op of Paddle's inference demo. It only calls built-in kernels,
// so it runs on every device without a CUDA file.
#include "framework/op/registry.h"
#include "kernels/math/activation.h"
#include "kernels/math/fold.h"

namespace oarlock {
namespace {

struct Gap final : OperatorWithKernel {
  In x;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("The mean of each channel of each image.");
    s.Input("X", x, "[N, C, H, W]");
    s.Output("Out", out, "[N, C, 1, 1]");
    s.Ignore({"test_attr1", "test_attr2"});
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 4);
    c.Set(out, c.dtype(x), c.dims(x).With(2, 1).With(3, 1));
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t area = f.dims(x).Product(2, 4);
    T* means = f.Write<T>(out);
    FoldAxis(f, Fold::kSum, f.Read<T>(x), {f.numel(out), area, 1}, means);
    Activate(f, Activation::Scale(1 / static_cast<double>(area)), means, means, f.numel(out));
  }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<Gap, float, double>("gap"); }

}  // namespace oarlock
