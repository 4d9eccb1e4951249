#include "framework/op/registry.h"
#include "kernels/math/gemm.h"

namespace oarlock {
namespace {

struct MatrixVector final : OperatorWithKernel {
  In x, vector;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("The product of a matrix and a vector.");
    s.Input("X", x, "[rows, width]").Grad().Saved();
    s.Input("Vec", vector, "[width]").Grad().Saved();
    s.Output("Out", out, "[rows]").Grad();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 2);
    c.RequireDims(vector, {c.dims(x)[1]});
    c.Set(out, c.dtype(x), {c.dims(x)[0]}, c.lod(x));
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t width = f.dims(x)[1];
    Gemm(f, f.dims(x)[0], 1, width, Matrix(f.Read<T>(x), width), Matrix(f.Read<T>(vector), 1),
         f.Write<T>(out));
  }
  template <class T>
  void Backward(Frame& f) const {
    const int64_t rows = f.dims(x)[0];
    const int64_t width = f.dims(x)[1];
    const T* dout = f.Read<T>(out.grad);
    if (x.grad)
      Gemm(f, rows, width, 1, Matrix(dout, 1), Matrix(f.Read<T>(vector), width),
           f.Write<T>(x.grad));
    if (vector.grad)
      Gemm(f, 1, width, rows, Matrix(dout, rows), Matrix(f.Read<T>(x), width),
           f.Write<T>(vector.grad));
  }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<MatrixVector, float, double>("mv").With(Library::kOneDnn); }

}  // namespace oarlock
