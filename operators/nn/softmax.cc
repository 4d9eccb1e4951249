#include "kernels/nn/softmax.h"

#include "framework/op/registry.h"

namespace oarlock {
namespace {

struct SoftmaxOp final : OperatorWithKernel {
  In x;
  Out out;
  int64_t axis;
  bool log;

  void Describe(Schema& s) override {
    log = s.type() == "log_softmax";
    s.Doc(log ? "The logarithm of the softmax along one axis."
              : "exp(X), divided by its sum along one axis.");
    s.Attr("axis", axis, -1);
    s.Ignore({"data_format"});
    s.Input("X", x).Grad();
    s.Output("Out", out, "dims and LoD of X").Grad().Saved();
  }

  void InferShape(ShapeContext& c) const override {
    c.dims(x).Axis(axis);
    c.SetLike(out, x);
  }

  void InferGradShape(ShapeContext& c) const override {
    c.dims(out).Axis(axis);
    c.RequireNumel(out.grad, c.numel(out));
    c.SetLike(x.grad, out);
  }

  std::string Declines(Library library, const ShapeContext& c) const override {
    if (library == Library::kCpu || library == Library::kCuda) return {};
    const int64_t size = Around(c.dims(is_gradient() ? out : x), axis).size;
    return size != kUnknown && size < kLongSoftmax ? "the plain kernel suits a short axis better"
                                                   : "";
  }

  template <class T>
  void Compute(Frame& f) const {
    (log ? LogSoftmax<T> : Softmax<T>)(f, Around(f.dims(x), axis), f.Read<T>(x), f.Write<T>(out));
  }

  template <class T>
  void Backward(Frame& f) const {
    (log ? LogSoftmaxGrad<T> : SoftmaxGrad<T>)(f, Around(f.dims(out), axis), f.Read<T>(out),
                                               f.Read<T>(out.grad), f.Write<T>(x.grad));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<SoftmaxOp, float, double>("softmax").With(Library::kOneDnn).With(Library::kCudnn);
  r.Add<SoftmaxOp, float, double>("log_softmax");
}

}  // namespace oarlock
