#include "kernels/sparse/data_norm.h"

#include "framework/op/registry.h"
#include "kernels/simd/bodies.h"

namespace oarlock {
namespace {

struct DataNorm final : OperatorWithKernel {
  In x, size, sum, square_sum, gain, bias;
  Out y, means, scales;
  float epsilon;
  int64_t slot_width;
  bool affine;

  void Describe(Schema& s) override {
    s.Doc("Normalises each column by running statistics, whose gradients are their increments.");
    s.Input("X", x, "[rows, width]").Grad().Saved();
    s.Input("BatchSize", size, "[width]: the rows seen").Grad();
    s.Input("BatchSum", sum, "[width]: their sum").Grad();
    s.Input("BatchSquareSum", square_sum, "[width]: their squared distances from the mean").Grad();
    s.Input("scale_w", gain, "[width]").Optional().Grad().Saved();
    s.Input("bias", bias, "[width]").Optional().Grad();
    s.Output("Y", y, "(X - Means) * Scales").Grad();
    s.Output("Means", means, "BatchSum / BatchSize").Saved();
    s.Output("Scales", scales, "sqrt(BatchSize / BatchSquareSum)").Saved();
    s.Attr("epsilon", epsilon, 1e-4F, "added for each row to the increment of BatchSquareSum")
        .AtLeast(0);
    s.Attr("slot_dim", slot_width, -1,
           "if positive, the width of a slot; one whose first value is 0 gives zeros");
    s.Attr("enable_scale_and_shift", affine, false, "multiplies Y by scale_w and adds bias");
    // As on Paddle's CPU, the gradient op leaves the statistics to the ops that follow it.
    s.Ignore({"data_layout", "summary_decay_rate", "sync_stats"});
  }

  void CheckColumns(const ShapeContext& c) const {
    c.RequireRank(x, 2);
    const int64_t width = c.dims(x)[1];
    for (const Slot slot : {size, sum, square_sum, gain, bias}) c.RequireNumel(slot, width);
    c.Require(x, slot_width <= 0 || width < 0 || width % slot_width == 0,
              "must have a width that is a multiple of slot_dim, ", slot_width);
    Require(!affine || gain, "input scale_w is missing");
  }
  void InferShape(ShapeContext& c) const override {
    CheckColumns(c);
    Require(!affine || bias, "input bias is missing");
    c.SetLike(y, x);
    for (const Slot slot : {means, scales}) c.Set(slot, c.dtype(x), {c.dims(x)[1]});
  }
  void InferGradShape(ShapeContext& c) const override {
    CheckColumns(c);
    const Dims columns{c.dims(x)[1]};
    c.RequireDims(y.grad, c.dims(x));
    for (const Slot slot : {means, scales}) c.RequireDims(slot, columns);
    c.SetLike(x.grad, x);
    for (const Port& port : {size, sum, square_sum, gain, bias}) {
      c.Set(port.grad, c.dtype(x), port ? c.dims(port) : columns);
    }
  }

  template <class T>
  DataNormInput<T> View(const Frame& f) const {
    return {f.dims(x)[1],     slot_width,        f.Read<T>(x),
            f.Read<T>(means), f.Read<T>(scales), affine ? f.Read<T>(gain) : nullptr};
  }

  template <class T>
  void Compute(Frame& f) const {
    f.ForEach(f.dims(x)[1],
              DataNormMoments<T>{f.Read<T>(size), f.Read<T>(sum), f.Read<T>(square_sum),
                                 f.Write<T>(means), f.Write<T>(scales)});
    ForEachOnLanes(f, f.numel(x),
                   DataNormRows<T>{View<T>(f), affine ? f.Read<T>(bias) : nullptr, f.Write<T>(y)},
                   1);
  }

  template <class T>
  void Backward(Frame& f) const {
    const T* dy = f.Read<T>(y.grad);
    if (x.grad)
      ForEachOnLanes(f, f.numel(x), DataNormRowsGrad<T>{View<T>(f), dy, f.Write<T>(x.grad)}, 1);
    if (!size.grad && !sum.grad && !square_sum.grad && !gain.grad && !bias.grad) return;
    const int64_t rows = f.dims(x)[0];
    const int64_t width = f.dims(x)[1];
    const int64_t bands = (rows + DataNormSums::kBandRows - 1) / DataNormSums::kBandRows;
    const int64_t span = f.context().on_host() ? 512 : 1;
    T* sums = f.Scratch<T>(bands * DataNormSums::kTerms * width);
    f.context().Zero(sums, bands * DataNormSums::kTerms * width);
    ForEachOnLanes(f, bands * ((width + span - 1) / span),
                   DataNormBandSums<T>{{}, View<T>(f), rows, span, affine ? dy : nullptr, sums},
                   DataNormSums::kBandRows * std::min(span, width));
    f.ForEach(width,
              DataNormIncrements<T>{
                  {},
                  width,
                  bands,
                  slot_width > 0,
                  epsilon,
                  sums,
                  {f.Write<T>(size.grad), f.Write<T>(sum.grad), f.Write<T>(square_sum.grad),
                   f.Write<T>(bias.grad), f.Write<T>(gain.grad)}},
              8 + 4 * bands);
  }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<DataNorm, float, double>("data_norm"); }

}  // namespace oarlock
