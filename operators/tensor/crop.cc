#include <numeric>

#include "framework/op/registry.h"
#include "kernels/tensor/strided_copy.h"
#include "operators/tensor/arguments.h"

namespace oarlock {
namespace {

struct Crop final : OperatorWithKernel {
  In x;
  Out out;
  IntList shape, offsets;

  void Describe(Schema& s) override {
    s.Doc("A box cut out of X.");
    s.Input("X", x).Grad();
    s.Output("Out", out).Grad();
    shape.Describe(s, "shape", "Shape", "ShapeTensor", "-1 takes the rest of an axis");
    offsets.Describe(s, "offsets", "Offsets", "OffsetsTensor", "where the box starts");
  }

  // Checks that a box of these sizes fits, and fills in those that are -1.
  Dims Fit(const ShapeContext& c, Dims box, const Dims& start) const {
    const Dims& dims = c.dims(x);
    bool fits = box.rank() == dims.rank() && start.rank() == dims.rank() && start.known();
    for (int axis = 0; fits && axis < dims.rank(); ++axis) {
      fits = box[axis] >= -1 &&
             (dims[axis] < 0 || std::max<int64_t>(box[axis], 0) <= dims[axis] - start[axis]);
      if (fits && box[axis] < 0 && dims[axis] >= 0) box[axis] = dims[axis] - start[axis];
    }
    c.Require(x, fits, "must hold a box of ", box, " at ", start);
    return box;
  }
  std::optional<Dims> Start(const ShapeContext& c) const {
    return offsets.size(c) == 0 ? Dims::Filled(c.rank(x), 0) : offsets.Get(c);
  }

  void InferShape(ShapeContext& c) const override {
    const std::optional<Dims> box = shape.Get(c);
    const std::optional<Dims> start = Start(c);
    if (!box || !start) return SetRank(c, out, c.dtype(x), c.rank(x));
    c.SetKeepingRows(out, c.dtype(x), Fit(c, *box, *start), x);
  }
  // Paddle does not pass the gradient op the shape.
  void InferGradShape(ShapeContext& c) const override {
    if (const std::optional<Dims> start = Start(c)) Fit(c, c.dims(out.grad), *start);
    c.Set(x.grad, c.dtype(out.grad), c.dims(x), c.lod(x));
  }

  int64_t FirstByte(const Frame& f, int64_t element_bytes) const {
    const Dims start = Start(f).value_or(Dims());
    const Dims steps = f.dims(x).Strides();
    return element_bytes *
           std::inner_product(start.begin(), start.end(), steps.begin(), int64_t{0});
  }
  void Compute(Frame& f) const {
    if (f.numel(out) == 0) return;
    const int64_t size = SizeOf(f.dtype(x));
    StridedCopy(f, size, f.dims(out), Advanced(f.ReadBytes(x), FirstByte(f, size)),
                f.dims(x).Strides(), f.WriteBytes(out), f.dims(out).Strides());
  }
  void Backward(Frame& f) const {
    if (!x.grad) return;
    f.context().ZeroBytes(f.WriteBytes(x.grad), f.tensor(x.grad).bytes());
    if (f.numel(out.grad) == 0) return;
    const int64_t size = SizeOf(f.dtype(out.grad));
    StridedCopy(f, size, f.dims(out.grad), f.ReadBytes(out.grad), f.dims(out.grad).Strides(),
                Advanced(f.WriteBytes(x.grad), FirstByte(f, size)), f.dims(x).Strides());
  }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<Crop>("crop_tensor"); }

}  // namespace oarlock
