#include "kernels/math/random.h"

#include <cmath>

#include "framework/op/registry.h"
#include "kernels/math/activation.h"
#include "kernels/math/dropout.h"
#include "kernels/simd/bodies.h"
#include "kernels/tensor/cast.h"
#include "kernels/tensor/fill.h"
#include "kernels/tensor/strided_copy.h"
#include "operators/loss/checked_probabilities.h"
#include "operators/tensor/generator.h"

namespace oarlock {
namespace {

RandomStream StreamOf(const Frame& f, int64_t seed) {
  const RandomKey key = f.Random(seed);
  return {key.seed, key.stream};
}

template <class Op>
struct Draw : Generator {
  int64_t seed;

  void DescribeDraw(Schema& s, DataType fallback) {
    DescribeResult(s, fallback);
    s.Random();
    s.Attr("seed", seed, 0, "if not 0, every run draws the same numbers");
    Require(IsFloat(dtype) == IsFloat(fallback), "attribute dtype is ", dtype, ", but must be ",
            IsFloat(fallback) ? "a float type" : "an integer type");
  }

  template <class T>
  void DrawAs(Frame& f) const {
    T* values = dtype == kTypeOf<T> ? f.Write<T>(out) : f.Scratch<T>(f.numel(out));
    static_cast<const Op&>(*this).Sample(f, StreamOf(f, seed), values, f.numel(out));
    Cast(f, kTypeOf<T>, values, dtype, f.WriteBytes(out), f.numel(out));
  }
  void DrawFloats(Frame& f) const {
    dtype == DataType::kFloat64 ? DrawAs<double>(f) : DrawAs<float>(f);
  }
};

struct Uniform final : Draw<Uniform> {
  double low, high, diagonal_value;
  int64_t diagonal_count, diagonal_step;

  void Describe(Schema& s) override {
    s.Doc("Random values, evenly spread over [min, max).");
    DescribeDraw(s, DataType::kFloat32);
    s.Attr("min", low, -1);
    s.Attr("max", high, 1);
    s.Attr("diag_num", diagonal_count, 0, "how many values are set to diag_val").AtLeast(0);
    s.Attr("diag_step", diagonal_step, 0, "how many values lie between those").AtLeast(0);
    s.Attr("diag_val", diagonal_value, 1);
    Require(low <= high, "min is ", low, ", which is above max, ", high);
  }

  template <class T>
  void Sample(Frame& f, RandomStream random, T* values, int64_t count) const {
    ForEachOnLanes(f, count,
                   DrawUniform<T>{random, static_cast<T>(low), static_cast<T>(high), values});
    if (diagonal_count == 0) return;
    Require(DimMul(diagonal_count - 1, DimAdd(diagonal_step, 1)) < count, "a diagonal of ",
            diagonal_count, " values with a step of ", diagonal_step, " does not fit dims ",
            f.dims(out));
    T* value = f.Scratch<T>(1);
    Fill(f, value, 1, static_cast<T>(diagonal_value));
    StridedCopy(f, sizeof(T), {diagonal_count}, value, {0}, values, {diagonal_step + 1});
  }
  void Compute(Frame& f) const { DrawFloats(f); }
};

struct Gaussian final : Draw<Gaussian> {
  Activation quantile{Activation::kNormalQuantile};
  double reach;  // erf(z / sqrt(2)) at the largest score z

  void Describe(Schema& s) override {
    const bool truncated = s.type() == "truncated_gaussian_random";
    s.Doc(truncated ? "Normally distributed values, within two deviations of the mean."
                    : "Normally distributed values.");
    DescribeDraw(s, DataType::kFloat32);
    s.Attr("mean", quantile.a, 0);
    s.Attr("std", quantile.b, 1);
    if (truncated) {
      s.Only("a", -2.0F);
      s.Only("b", 2.0F);
    }
    reach = truncated ? std::erf(std::sqrt(2.0)) : 1;
  }

  template <class T>
  void Sample(Frame& f, RandomStream random, T* values, int64_t count) const {
    ForEachOnLanes(f, count, DrawSigned<T>{random, static_cast<T>(reach), values});
    Activate(f, quantile, values, values, count);
  }
  void Compute(Frame& f) const { DrawFloats(f); }
};

struct RandomIntegers final : Draw<RandomIntegers> {
  int64_t low, high;

  void Describe(Schema& s) override {
    s.Doc("Random integers, evenly spread over [low, high).");
    DescribeDraw(s, DataType::kInt64);
    s.Attr("low", low, 0);
    s.Attr("high", high, 1);
    Require(low < high, "low is ", low, ", which is not below high, ", high);
  }
  void Sample(Frame& f, RandomStream random, int64_t* values, int64_t count) const {
    f.ForEach(count, DrawIntegers<int64_t>{random, low,
                                           static_cast<uint64_t>(WrappingSub(high, low)), values});
  }
  void Compute(Frame& f) const { DrawAs<int64_t>(f); }
};

struct Bernoulli final : OperatorWithKernel {
  In x;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("1 with the probability in X, and else 0.");
    s.Input("X", x);
    s.Output("Out", out);
    s.Random();
  }
  void InferShape(ShapeContext& c) const override { c.SetLike(out, x); }
  template <class T>
  void Compute(Frame& f) const {
    RequireProbabilities<T>(f, x);
    ForEachOnLanes(f, f.numel(x), DrawBernoulli<T>{StreamOf(f, 0), f.Read<T>(x), f.Write<T>(out)});
  }
};

struct Dropout final : OperatorWithKernel {
  enum class Mode : uint8_t { kDowngrade, kUpscale };
  In x, seed_tensor;
  Out out, mask;
  double probability;
  bool testing, fixed;
  int64_t seed;
  Mode mode;

  void Describe(Schema& s) override {
    s.Doc("Sets a random share of the values to zero.");
    s.Attr("dropout_prob", probability, 0.5).Within(0, 1);
    s.Attr("is_test", testing, false, "drop nothing");
    s.Attr("fix_seed", fixed, false, "drop the same values in every run, by `seed`");
    s.Attr("seed", seed, 0);
    s.Choice("dropout_implementation", mode, {"downgrade_in_infer", "upscale_in_train"},
             "downgrade_in_infer",
             "whether tests multiply by the share that is kept, or training divides by it");
    s.Input("X", x).Grad();
    s.Input("Seed", seed_tensor, "one value, in place of `seed`").Optional().Host();
    s.Output("Out", out).Grad();
    s.Output("Mask", mask, "uint8: 1 where the value is kept")
        .Optional()
        .As(DataType::kUInt8)
        .saved = !testing;
    if (!testing) s.Random();
  }
  bool KeepsLayout(const ShapeContext&) const override { return testing; }

  void InferShape(ShapeContext& c) const override {
    c.RequireNumel(seed_tensor, 1);
    c.SetLike(out, x);
    c.Set(mask, DataType::kUInt8, c.dims(x));
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(testing || mask, "input Mask is missing");
    if (!testing) c.RequireNumel(mask, c.numel(out.grad));
    c.SetLike(x.grad, out.grad);
  }

  template <class T>
  void Apply(Frame& f, const uint8_t* kept, Slot from, Slot to) const {
    if (testing) {
      const Activation scale =
          mode == Mode::kUpscale ? Activation() : Activation::Scale(1 - probability);
      return Activate(f, scale, f.Read<T>(from), f.Write<T>(to), f.numel(to));
    }
    const double factor = mode == Mode::kUpscale && probability < 1 ? 1 / (1 - probability) : 1;
    ForEachOnLanes(f, f.numel(to),
                   ScaleKept<T>{kept, f.Read<T>(from), f.Write<T>(to), static_cast<T>(factor)});
  }

  template <class T>
  void Compute(Frame& f) const {
    auto* kept = f.Write<uint8_t>(mask);
    if (!testing) {
      if (!mask) kept = f.Scratch<uint8_t>(f.numel(x));
      const RandomStream random = fixed || seed_tensor
                                      ? RandomStream(f.ValueOr(seed_tensor, seed).value_or(0), 0)
                                      : StreamOf(f, 0);
      ForEachOnLanes(f, f.numel(x),
                     DrawKeepMask{random, static_cast<uint64_t>(probability * 0x1p32), kept});
    } else if (mask) {
      Fill(f, kept, f.numel(x), 1);
    }
    Apply<T>(f, kept, x, out);
  }
  template <class T>
  void Backward(Frame& f) const {
    if (x.grad) Apply<T>(f, testing ? nullptr : f.Read<uint8_t>(mask), out.grad, x.grad);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Uniform>("uniform_random");
  r.Add<Uniform>("uniform_random_batch_size_like");
  r.Add<Gaussian>("gaussian_random");
  r.Add<Gaussian>("gaussian_random_batch_size_like");
  r.Add<Gaussian>("truncated_gaussian_random");
  r.Add<RandomIntegers>("randint");
  r.Add<Bernoulli, float, double>("bernoulli");
  r.Add<Dropout, float, double>("dropout");
}

}  // namespace oarlock
