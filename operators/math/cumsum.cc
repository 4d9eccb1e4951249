#include "framework/op/registry.h"
#include "kernels/math/scan.h"

namespace oarlock {
namespace {

struct Cumsum final : OperatorWithKernel {
  In x;
  Out out;
  int64_t axis;
  bool flatten, exclusive, reverse;

  void Describe(Schema& s) override {
    s.Doc("Running sums along an axis.");
    s.Input("X", x).Grad();
    s.Output("Out", out).Grad();
    s.Attr("axis", axis, -1);
    s.Attr("flatten", flatten, false, "treat X as flat");
    s.Attr("exclusive", exclusive, false, "leave each value out of its own sum");
    s.Attr("reverse", reverse, false, "start from the end");
  }
  void InferShape(ShapeContext& c) const override {
    if (flatten) return c.Set(out, c.dtype(x), {c.numel(x)});
    c.dims(x).Axis(axis);
    c.SetLike(out, x);
  }

  template <class T>
  void Accumulate(Frame& f, Slot from, Slot to, bool backwards) const {
    const AxisView view = flatten ? AxisView{1, f.numel(from), 1} : Around(f.dims(from), axis);
    const int64_t groups = (view.inner + RunningSum<T>::kLines - 1) / RunningSum<T>::kLines;
    if (!to || f.numel(from) == 0) return;
    f.ForEach(view.outer * groups,
              RunningSum<T>{groups, view, f.Read<T>(from), f.Write<T>(to), exclusive, backwards},
              2 * view.size * view.inner / groups);
  }
  template <class T>
  void Compute(Frame& f) const {
    Accumulate<T>(f, x, out, reverse);
  }
  template <class T>
  void Backward(Frame& f) const {
    Accumulate<T>(f, out.grad, x.grad, !reverse);
  }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<Cumsum, float, double, int32_t, int64_t>("cumsum"); }

}  // namespace oarlock
