#include <algorithm>

#include "framework/base/parallel.h"
#include "kernels/nn/softmax_bodies.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/softmax.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kTag;
using Vector = hn::Vec<decltype(kTag)>;
constexpr int64_t kWidth = hn::MaxLanes(kTag);

// How lines lie in vectors: one along many, many side by side, or lines of two within one.
enum class Packing : uint8_t { kAlong, kAcross, kPairs };

// The vectors that hold some whole lines.
template <Packing kPacking>
struct Strip {
  int64_t first;
  int64_t vectors;
  int64_t stride;
  int64_t values;  // in each vector, or with kAlong in all

  int64_t Filled(int64_t j) const {
    return std::min(kWidth, kPacking == Packing::kAlong ? values - j * kWidth : values);
  }
  Vector Load(const float* from, int64_t j, float rest) const {
    from += first + j * stride;
    return Filled(j) == kWidth ? hn::LoadU(kTag, from)
                               : hn::LoadNOr(hn::Set(kTag, rest), kTag, from, Filled(j));
  }
  void Store(Vector v, float* to, int64_t j) const {
    to += first + j * stride;
    Filled(j) == kWidth ? hn::StoreU(v, kTag, to) : hn::StoreN(v, kTag, to, Filled(j));
  }
  // These give each lane the result for its line.
  static Vector Max(Vector v) {
    if constexpr (kPacking == Packing::kAlong) return hn::MaxOfLanes(kTag, v);
    if constexpr (kPacking == Packing::kPairs) return hn::Max(v, hn::Reverse2(kTag, v));
    return v;
  }
  static Vector Sum(Vector v) {
    if constexpr (kPacking == Packing::kAlong) return hn::SumOfLanes(kTag, v);
    if constexpr (kPacking == Packing::kPairs) return hn::Add(v, hn::Reverse2(kTag, v));
    return v;
  }
};

template <class Work>
void ForEachStrip(AxisView shape, int64_t cost, const Work& work) {
  const auto vectors = [](int64_t values) { return (values + kWidth - 1) / kWidth; };
  if (shape.inner > 1) {
    const int64_t across = vectors(shape.inner);
    ParallelFor(shape.outer * across, shape.size * kWidth * cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t column = i % across * kWidth;
        work(Strip<Packing::kAcross>{i / across * shape.size * shape.inner + column, shape.size,
                                     shape.inner, shape.inner - column});
      }
    });
  } else if (shape.size == 2 && kWidth > 1) {
    ParallelFor(vectors(2 * shape.outer), kWidth * cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        work(Strip<Packing::kPairs>{i * kWidth, 1, 0, 2 * shape.outer - i * kWidth});
    });
  } else {
    ParallelFor(shape.outer, (shape.size + kWidth) * cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        work(Strip<Packing::kAlong>{i * shape.size, vectors(shape.size), kWidth, shape.size});
      }
    });
  }
}

// Highway's Exp and Log do not pass NaN on.
Vector KeepNaN(Vector argument, Vector result) {
  return hn::IfThenElse(hn::IsNaN(argument), argument, result);
}

void SoftmaxForward(AxisView shape, bool log, const float* x, float* y) {
  ForEachStrip(shape, 2, [=](const auto strip) HWY_ATTR {
    Vector largest = hn::Set(kTag, -INFINITY);
    for (int64_t j = 0; j < strip.vectors; ++j)
      largest = hn::Max(largest, strip.Load(x, j, -INFINITY));
    largest = strip.Max(largest);
    const Vector lowest = hn::Set(kTag, kLowestLogit);
    // Unused lanes add e^-64 to a total of at least 1, which changes nothing.
    Vector total = hn::Zero(kTag);
    for (int64_t j = 0; j < strip.vectors; ++j) {
      const Vector below = hn::Sub(strip.Load(x, j, -INFINITY), largest);
      const Vector shifted = hn::IfThenElse(hn::Lt(below, lowest), lowest, below);
      const Vector weight = KeepNaN(shifted, hn::Exp(kTag, shifted));
      total = hn::Add(total, weight);
      strip.Store(log ? shifted : weight, y, j);
    }
    total = strip.Sum(total);
    const Vector scale =
        log ? KeepNaN(total, hn::Log(kTag, total)) : hn::Div(hn::Set(kTag, 1), total);
    for (int64_t j = 0; j < strip.vectors; ++j) {
      const Vector v = strip.Load(y, j, 0);
      strip.Store(log ? hn::Sub(v, scale) : hn::Mul(v, scale), y, j);
    }
  });
}

void SoftmaxBackward(AxisView shape, bool log, const float* y, const float* dy, float* dx) {
  ForEachStrip(shape, 1, [=](const auto strip) HWY_ATTR {
    Vector total = hn::Zero(kTag);
    for (int64_t j = 0; j < strip.vectors; ++j) {
      total = hn::MulAdd(strip.Load(dy, j, 0), log ? hn::Set(kTag, 1) : strip.Load(y, j, 0), total);
    }
    total = strip.Sum(total);
    for (int64_t j = 0; j < strip.vectors; ++j) {
      const Vector share = strip.Load(y, j, 0);
      const Vector grad = strip.Load(dy, j, 0);
      strip.Store(log ? hn::NegMulAdd(KeepNaN(share, hn::Exp(kTag, share)), total, grad)
                      : hn::Mul(share, hn::Sub(grad, total)),
                  dx, j);
    }
  });
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(SoftmaxForward);
HWY_EXPORT(SoftmaxBackward);

void SoftmaxSimd(AxisView shape, bool log, const float* x, float* y) {
  HWY_DYNAMIC_DISPATCH(SoftmaxForward)(shape, log, x, y);
}

void SoftmaxGradSimd(AxisView shape, bool log, const float* y, const float* dy, float* dx) {
  HWY_DYNAMIC_DISPATCH(SoftmaxBackward)(shape, log, y, dy, dx);
}

}  // namespace oarlock
#endif
