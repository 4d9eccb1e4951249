#include "framework/op/registry.h"
#include "kernels/math/activation.h"
#include "kernels/tensor/cast.h"
#include "kernels/tensor/strided_copy.h"
#include "operators/math/reduction.h"

namespace oarlock {
namespace {

struct ReduceSpec {
  std::string_view type;
  const char* doc;
  Fold fold;
};

constexpr ReduceSpec kSpecs[] = {
    {"reduce_sum", "The sum over some axes.", Fold::kSum},
    {"reduce_mean", "The mean over some axes.", Fold::kSum},
    {"mean", "The mean of all values.", Fold::kSum},
    {"reduce_prod", "The product over some axes.", Fold::kProduct},
    {"reduce_max", "The largest value over some axes.", Fold::kMax},
    {"reduce_min", "The smallest value over some axes.", Fold::kMin},
    {"reduce_any", "Whether any value is true, over some axes.", Fold::kMax},
    {"reduce_all", "Whether all values are true, over some axes.", Fold::kMin}};

struct Reduce : ReductionOperator {
  Fold fold;
  bool averages;
  DataType dtype = DataType::kNone;

  void Describe(Schema& s) override {
    const ReduceSpec& spec = *std::ranges::find(kSpecs, s.type(), &ReduceSpec::type);
    s.Doc(spec.doc);
    fold = spec.fold;
    averages = s.type().ends_with("mean");
    DescribeSlots(s, fold != Fold::kSum, fold >= Fold::kMax);
    if (s.type() == "mean") return;
    DescribeAxes(s, "dim", "keep_dim", "reduce_all", {0});
    s.Attr("out_dtype", dtype, DataType::kNone, "the type that X is cast to first; -1 for its own");
    s.Ignore({"in_dtype"});
  }

  DataType KernelType(const ShapeContext& c) const override {
    if (dtype != DataType::kNone) return dtype;
    const bool counts = !is_gradient() && fold == Fold::kSum && c.dtype(x) == DataType::kBool;
    return counts ? DataType::kInt64 : OperatorWithKernel::KernelType(c);
  }

  // One over the number of values in each mean.
  Activation Averaging(const Frame& f, Slot result) const {
    return Activation::Scale(static_cast<double>(f.numel(result)) /
                             static_cast<double>(f.numel(x)));
  }

  template <class T>
  void Compute(Frame& f) const {
    T* result = f.Write<T>(out);
    FoldInto(f, fold, f.Read<T>(x), result);
    if constexpr (std::is_floating_point_v<T>) {
      // A batch of no rows has the mean 0, so that it does no harm.
      if (averages && f.numel(x) > 0) Activate(f, Averaging(f, out), result, result, f.numel(out));
    }
  }
};

struct ReduceNumbers final : Reduce {
  void InferGradShape(ShapeContext& c) const override {
    Reduce::InferGradShape(c);
    if (dtype != DataType::kNone) c.Set(x.grad, c.dtype(x), c.dims(x), c.lod(x));
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad || f.numel(x) == 0) return;
    const T* incoming = f.Read<T>(out.grad);
    if (fold == Fold::kSum) return SumGradient(f, incoming);
    T* grad = f.Write<T>(x.grad);
    if (fold == Fold::kProduct) {
      ProductOfOthers(f, grad);
    } else {
      Spread(f, Binary::kSame, f.Read<T>(x), f.Read<T>(out), grad);
    }
    Spread(f, Binary::kMul, grad, incoming, grad);
  }

  template <class T>
  void SumGradient(Frame& f, const T* incoming) const {
    const int64_t count = f.numel(out.grad);
    const DataType own = f.dtype(x.grad);
    if (averages) {
      T* shares = f.Scratch<T>(count);
      Activate(f, Averaging(f, out.grad), incoming, shares, count);
      incoming = shares;
    }
    void* converted = own == kTypeOf<T> ? nullptr : f.Scratch<uint64_t>(count);
    if (converted != nullptr) Cast(f, kTypeOf<T>, incoming, own, converted, count);
    BroadcastCopy(f, SizeOf(own), Kept(f), converted != nullptr ? converted : incoming, f.dims(x),
                  f.WriteBytes(x.grad));
  }

  // Out / X would be NaN at a zero, so zeros are counted and left out of the product.
  template <class T>
  void ProductOfOthers(Frame& f, T* others) const {
    const int64_t count = f.numel(x);
    T* zero = f.Scratch<T>(1);
    T* is_zero = f.Scratch<T>(count);
    T* folded = f.Scratch<T>(f.numel(out.grad));
    f.context().Zero(zero, 1);
    ApplyBinary(f, Binary::kSame, Walk({count}, {1}, {0}), f.Read<T>(x), zero, is_zero);
    ApplyBinary(f, Binary::kAdd, f.Read<T>(x), is_zero, others, count);
    FoldInto(f, Fold::kProduct, others, folded);
    ApplyBroadcast(f, Binary::kDiv, folded, Kept(f), others, f.dims(x), others, f.dims(x));
    FoldInto(f, Fold::kSum, is_zero, folded);
    Spread(f, Binary::kSame, is_zero, folded, is_zero);
    ApplyBinary(f, Binary::kMul, others, is_zero, others, count);
  }
};

struct ReduceTruths final : Reduce {
  DataType KernelType(const ShapeContext&) const override { return DataType::kBool; }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"reduce_sum", "reduce_prod", "reduce_max", "reduce_min"}) {
    r.Add<ReduceNumbers, float, double, int32_t, int64_t>(type);
  }
  r.Add<ReduceNumbers, float, double>("reduce_mean");
  r.Add<ReduceNumbers, float, double>("mean");
  r.Add<ReduceTruths, bool>("reduce_any");
  r.Add<ReduceTruths, bool>("reduce_all");
}

}  // namespace oarlock
