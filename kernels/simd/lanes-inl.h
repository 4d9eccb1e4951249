// A vector of floats with the operators and functions of kernels/math/scalar.h, for each Highway
// target. Special values come out as they do from the C library, and NaN propagates.
//
// Write a formula once, in an .inc file, as `template <class V> OARLOCK_FORMULA V Rule(V x)` with
// constants as V(0.5). Include that file inside oarlock::scalar for portable bodies, and inside
// oarlock::HWY_NAMESPACE for vectors. kernels/simd/activation.cc shows the dispatch.

// Highway includes this file again for each target.
#if defined(OARLOCK_KERNELS_SIMD_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_KERNELS_SIMD_LANES_INL_H_
#undef OARLOCK_KERNELS_SIMD_LANES_INL_H_
#else
#define OARLOCK_KERNELS_SIMD_LANES_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cmath>
#include <cstdint>

#include "kernels/math/scalar.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
inline constexpr int64_t kLanes = hn::MaxLanes(Floats());

struct Lanes {
  hn::Vec<Floats> raw;

  Lanes() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  HWY_INLINE Lanes(hn::Vec<Floats> vector) : raw(vector) {}
  HWY_INLINE Lanes(double value) : raw(hn::Set(Floats(), static_cast<float>(value))) {}
  // NOLINTEND(google-explicit-constructor)
};

struct LaneMask {
  hn::Mask<Floats> raw;
};

// Up to kLanes positions in parallel arrays. Lanes past the count load as zero and are not stored.
struct Chunk {
  int64_t index;
  int64_t count;

  HWY_INLINE Lanes Load(const float* from) const {
    if (HWY_LIKELY(count == kLanes)) return hn::LoadU(Floats(), from + index);
    return hn::LoadN(Floats(), from + index, count);
  }
  HWY_INLINE void Store(float* to, Lanes value) const {
    if (HWY_LIKELY(count == kLanes)) return hn::StoreU(value.raw, Floats(), to + index);
    hn::StoreN(value.raw, Floats(), to + index, count);
  }
};

// Covers [0, size):   for (const Chunk at : Chunks{n}) at.Store(y, Tanh(at.Load(x)));
struct Chunks {
  struct Iterator {
    int64_t index;
    int64_t size;

    HWY_INLINE Chunk operator*() const { return {index, HWY_MIN(kLanes, size - index)}; }
    HWY_INLINE void operator++() { index += kLanes; }
    HWY_INLINE bool operator!=(int64_t end) const { return index < end; }
  };

  int64_t size;

  HWY_INLINE Iterator begin() const { return {0, size}; }
  HWY_INLINE int64_t end() const { return size; }
};

// clang-format off
HWY_INLINE Lanes operator-(Lanes x) { return hn::Neg(x.raw); }
HWY_INLINE Lanes operator+(Lanes x, Lanes y) { return hn::Add(x.raw, y.raw); }
HWY_INLINE Lanes operator-(Lanes x, Lanes y) { return hn::Sub(x.raw, y.raw); }
HWY_INLINE Lanes operator*(Lanes x, Lanes y) { return hn::Mul(x.raw, y.raw); }
HWY_INLINE Lanes operator/(Lanes x, Lanes y) { return hn::Div(x.raw, y.raw); }
HWY_INLINE Lanes& operator+=(Lanes& x, Lanes y) { return x = x + y; }
HWY_INLINE Lanes& operator-=(Lanes& x, Lanes y) { return x = x - y; }
HWY_INLINE Lanes& operator*=(Lanes& x, Lanes y) { return x = x * y; }
HWY_INLINE Lanes& operator/=(Lanes& x, Lanes y) { return x = x / y; }
HWY_INLINE LaneMask operator<(Lanes x, Lanes y) { return {hn::Lt(x.raw, y.raw)}; }
HWY_INLINE LaneMask operator<=(Lanes x, Lanes y) { return {hn::Le(x.raw, y.raw)}; }
HWY_INLINE LaneMask operator>(Lanes x, Lanes y) { return {hn::Gt(x.raw, y.raw)}; }
HWY_INLINE LaneMask operator>=(Lanes x, Lanes y) { return {hn::Ge(x.raw, y.raw)}; }
HWY_INLINE LaneMask operator==(Lanes x, Lanes y) { return {hn::Eq(x.raw, y.raw)}; }
HWY_INLINE LaneMask operator!(LaneMask x) { return {hn::Not(x.raw)}; }
HWY_INLINE LaneMask operator!=(Lanes x, Lanes y) { return !(x == y); }
HWY_INLINE LaneMask operator&&(LaneMask x, LaneMask y) { return {hn::And(x.raw, y.raw)}; }
HWY_INLINE LaneMask operator||(LaneMask x, LaneMask y) { return {hn::Or(x.raw, y.raw)}; }

HWY_INLINE bool All(LaneMask x) { return hn::AllTrue(Floats(), x.raw); }
HWY_INLINE float SumOf(Lanes x) { return hn::ReduceSum(Floats(), x.raw); }
HWY_INLINE Lanes Select(LaneMask condition, Lanes yes, Lanes no) { return hn::IfThenElse(condition.raw, yes.raw, no.raw); }
HWY_INLINE LaneMask IsNaN(Lanes x) { return {hn::IsNaN(x.raw)}; }
HWY_INLINE Lanes Abs(Lanes x) { return hn::Abs(x.raw); }
HWY_INLINE Lanes CopySign(Lanes size, Lanes sign) { return hn::CopySign(size.raw, sign.raw); }
HWY_INLINE Lanes Floor(Lanes x) { return hn::Floor(x.raw); }
HWY_INLINE Lanes Ceil(Lanes x) { return hn::Ceil(x.raw); }
HWY_INLINE Lanes Trunc(Lanes x) { return hn::Trunc(x.raw); }
HWY_INLINE Lanes Sqrt(Lanes x) { return hn::Sqrt(x.raw); }
// clang-format on

#include "kernels/math/functions.inc"

// Calls the C library for each lane, where Highway has no function or its range ends.
HWY_INLINE Lanes EachLane(float (*function)(float), Lanes x) {
  float values[kLanes];
  hn::StoreU(x.raw, Floats(), values);
  for (float& value : values) value = function(value);
  return hn::LoadU(Floats(), values);
}

HWY_INLINE Lanes EachLane(float (*function)(float, float), Lanes x, Lanes y) {
  float left[kLanes];
  float right[kLanes];
  hn::StoreU(x.raw, Floats(), left);
  hn::StoreU(y.raw, Floats(), right);
  for (int64_t i = 0; i < kLanes; ++i) left[i] = function(left[i], right[i]);
  return hn::LoadU(Floats(), left);
}

HWY_INLINE Lanes Exp(Lanes x) { return Select(x < 104, hn::Exp(Floats(), x.raw), x * INFINITY); }

HWY_INLINE Lanes Expm1(Lanes x) {
  return Select(x < 104, hn::Expm1(Floats(), x.raw), x * INFINITY);
}

// `logarithm` where x is positive and finite, else what a logarithm of any base gives.
HWY_INLINE Lanes LogOrLimit(Lanes x, Lanes logarithm) {
  return Select(x > 0, Select(x < INFINITY, logarithm, x), Select(x == 0, -INFINITY, NAN));
}

HWY_INLINE Lanes Log(Lanes x) { return LogOrLimit(x, hn::Log(Floats(), x.raw)); }
HWY_INLINE Lanes Log2(Lanes x) { return LogOrLimit(x, hn::Log2(Floats(), x.raw)); }
HWY_INLINE Lanes Log10(Lanes x) { return LogOrLimit(x, hn::Log10(Floats(), x.raw)); }

// The second factor undoes the rounding of 1 + x.
HWY_INLINE Lanes Log1p(Lanes x) {
  const Lanes sum = x + 1;
  return Select(sum == 1 || x == INFINITY, x, Log(sum) * Select(x < -1, 1, x / (sum - 1)));
}

HWY_INLINE Lanes Sin(Lanes x) {
  return All(Abs(x) < 39000) ? hn::Sin(Floats(), x.raw) : EachLane(sinf, x);
}

HWY_INLINE Lanes Cos(Lanes x) {
  return All(Abs(x) < 39000) ? hn::Cos(Floats(), x.raw) : EachLane(cosf, x);
}

HWY_INLINE Lanes Asin(Lanes x) { return Select(Abs(x) <= 1, hn::Asin(Floats(), x.raw), NAN); }
HWY_INLINE Lanes Acos(Lanes x) { return Select(Abs(x) <= 1, hn::Acos(Floats(), x.raw), NAN); }
HWY_INLINE Lanes Atan(Lanes x) { return hn::Atan(Floats(), Clamp<Lanes>(x, -1e30, 1e30).raw); }

// exp(x) as power * (1 + rest), for x from -87 to 89, where the power becomes infinite. Recurrent
// cells spend their time here, and that range saves half the work of Exp.
struct SplitExp {
  Lanes power, rest;

  HWY_INLINE explicit SplitExp(Lanes x) {
    constexpr double kShifter = 0x1.8p23 + 127;  // leaves the biased exponent in the last bits
    const Lanes shifted = x * 1.4426950408889634 + kShifter;
    const Lanes exponent = shifted - kShifter;
    const Lanes r = x - exponent * 0.693145751953125 - exponent * 1.4286068203094173e-6;
    power = hn::BitCast(
        Floats(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted.raw)));
    rest = r + r * r * Polynomial(r, 0.5, 0.166665483, 0.0416668549, 0.00836609926, 0.001389824);
  }
};

HWY_INLINE Lanes Sigmoid(Lanes x) {
  const SplitExp e(Clamp<Lanes>(-x, -87, 89));
  return 1 / (e.power * (e.rest + 1) + 1);
}

HWY_INLINE Lanes Tanh(Lanes x) {
  const Lanes size = Abs(x + x);
  const SplitExp e(Select(size > 20, 20, size));
  const Lanes excess = e.power * e.rest + (e.power - 1);
  return CopySign(excess / (excess + 2), x);
}

HWY_INLINE Lanes Sinh(Lanes x) {
  return All(Abs(x) < 80) ? hn::Sinh(Floats(), x.raw) : EachLane(sinhf, x);
}

HWY_INLINE Lanes Cosh(Lanes x) {
  if (!All(Abs(x) < 80)) return EachLane(coshf, x);
  const Lanes power = Exp(x);
  return (power + 1 / power) * 0.5;
}

// Taylor's series near zero, and formula 7.1.26 of Abramowitz and Stegun beyond.
HWY_INLINE Lanes Erf(Lanes x) {
  const Lanes square = x * x;
  const Lanes near = x * 1.1283791670955126 *
                     Polynomial(square, 1, -1.0 / 3, 1.0 / 10, -1.0 / 42, 1.0 / 216, -1.0 / 1320,
                                1.0 / 9360, -1.0 / 75600);
  const Lanes t = 1 / (1 + 0.3275911 * Abs(x));
  const Lanes tail =
      t * Polynomial(t, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429);
  return Select(square < 0.6, near, CopySign(1 - tail * Exp(-square), x));
}

HWY_INLINE Lanes Fmod(Lanes x, Lanes y) { return EachLane(fmodf, x, y); }

// In double, since the exponential multiplies the error of the logarithm.
HWY_INLINE Lanes Pow(Lanes x, Lanes y) {
  if (All(y == 1)) return x;
  if (All(y == 2)) return x * x;
  if (All(y == 3)) return x * x * x;
  if (!All(x > 0 && x < INFINITY && Abs(y) < INFINITY)) return EachLane(powf, x, y);
  const hn::Repartition<double, Floats> wide;
  const hn::Half<Floats> half;
  auto low =
      hn::Mul(hn::PromoteLowerTo(wide, y.raw), hn::Log(wide, hn::PromoteLowerTo(wide, x.raw)));
  auto high =
      hn::Mul(hn::PromoteUpperTo(wide, y.raw), hn::Log(wide, hn::PromoteUpperTo(wide, x.raw)));
  low = hn::Exp(wide, hn::Min(low, hn::Set(wide, 200.0)));
  high = hn::Exp(wide, hn::Min(high, hn::Set(wide, 200.0)));
  return hn::Combine(Floats(), hn::DemoteTo(half, high), hn::DemoteTo(half, low));
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
