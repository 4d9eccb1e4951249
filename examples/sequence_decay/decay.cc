#include "decay.h"

#include "framework/op/registry.h"
using namespace oarlock;

struct SequenceDecay final : OperatorWithKernel {
  In x;
  Out out;
  float rate;

  void Describe(Schema& s) override {
    s.Doc("Out[t] = X[t] + rate * Out[t-1], restarting at each sequence.");
    s.Input("X", x, "[rows, width], with LoD").Grad();
    s.Output("Out", out, "dims and LoD of X").Grad();
    s.Attr("rate", rate, 0.9F, "share carried to the next step").Within(0, 1);
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 2);
    c.RequireLoD(x);
    c.SetLike(out, x);
  }
  template <class T>
  void Scan(Frame& f, Slot from, Slot to) const {
    const int64_t width = f.dims(x)[1];
    f.ForEach(f.lod(x).Sequences(-1) * width, Decay<T>{width, f.ReadOffsets(x), rate, is_gradient(),
                                                       f.Read<T>(from), f.Write<T>(to)});
  }
  template <class T>
  void Compute(Frame& f) const {
    Scan<T>(f, x, out);
  }
  template <class T>
  void Backward(Frame& f) const {
    Scan<T>(f, out.grad, x.grad);
  }
};

OARLOCK_REGISTER(r) { r.Add<SequenceDecay, float, double>("sequence_decay"); }
