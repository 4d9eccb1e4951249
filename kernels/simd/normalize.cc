#include <algorithm>

#include "framework/base/parallel.h"
#include "kernels/nn/normalize_bodies.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/normalize.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kTag;
using Vector = hn::Vec<decltype(kTag)>;
constexpr int64_t kWidth = hn::MaxLanes(kTag);

Vector Splat(double value) { return hn::Set(kTag, static_cast<float>(value)); }

// Up to one vector of values, and the channel of the first. Lanes are channels if a plane is one
// value.
struct Piece {
  int64_t index, count, channel;
  bool across_channels;

  Vector Load(const float* values) const { return LoadAt(values + index); }
  Vector LoadAt(const float* from) const {
    return count == kWidth ? hn::LoadU(kTag, from) : hn::LoadN(kTag, from, count);
  }
  void Store(Vector v, float* values) const {
    count == kWidth ? hn::StoreU(v, kTag, values + index)
                    : hn::StoreN(v, kTag, values + index, count);
  }
  Vector Parameter(const float* values, int absent) const {
    return values != nullptr && across_channels ? LoadAt(values + channel)
                                                : Splat(ValueOr(values, channel, absent));
  }
  // Zero in the lanes that are not in use.
  Vector Centered(const float* x, Vector mean) const {
    const Vector v = hn::Sub(Load(x), mean);
    return count == kWidth ? v : hn::IfThenElseZero(hn::FirstN(kTag, count), v);
  }
};

template <class Work>
HWY_INLINE void ForPieces(int64_t first, int64_t count, int64_t channel, bool across,
                          const Work& work) {
  int64_t j = 0;
  for (; j + kWidth <= count; j += kWidth)
    work(Piece{first + j, kWidth, across ? channel + j : channel, across});
  if (j < count) work(Piece{first + j, count - j, across ? channel + j : channel, across});
}

template <class Work>
HWY_INLINE void ForPieces(const NormGroups& groups, int64_t group, const Work& work) {
  const int64_t plane = group * groups.channels;
  const int64_t channel = plane % groups.images.c;
  if (groups.area() == 1) return ForPieces(plane, groups.channels, channel, true, work);
  for (int64_t i = 0; i < groups.channels; ++i)
    ForPieces((plane + i) * groups.area(), groups.area(), channel + i, false, work);
}

// Empties its lanes into doubles now and then, so that a long sum keeps its precision.
class Sums {
 public:
  HWY_INLINE Sums() : first_(hn::Zero(kTag)), second_(first_) {}

  HWY_INLINE void Add(Vector first, Vector second) {
    first_ = hn::Add(first_, first);
    second_ = hn::Add(second_, second);
    if (++terms_ % 256 == 0) Total();
  }
  HWY_INLINE TwoSums Total() {
    total_ = total_ + TwoSums{hn::ReduceSum(kTag, first_), hn::ReduceSum(kTag, second_)};
    first_ = second_ = hn::Zero(kTag);
    return total_;
  }

 private:
  Vector first_, second_;
  TwoSums total_;
  uint64_t terms_ = 0;
};

void NormalizeForward(const Normalization<float>& norm, Moments<float> moments, float* y) {
  const NormGroups& groups = norm.groups;
  const auto length = static_cast<double>(groups.length());
  ParallelFor(groups.count(), groups.length(), [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t group = begin; group < end; ++group) {
      const auto around = [&](Vector center) HWY_ATTR {
        Sums sums;
        ForPieces(group * groups.length(), groups.length(), 0, false, [&](Piece piece) HWY_ATTR {
          const Vector v = piece.Centered(norm.x, center);
          sums.Add(v, hn::Mul(v, v));
        });
        return sums.Total();
      };
      const auto rough = static_cast<float>(around(hn::Zero(kTag)).first / length);
      const TwoSums total = around(Splat(rough));
      const double shift = total.first / length;
      StoreMoments(moments, group, rough + shift,
                   std::max(total.second / length - shift * shift, 0.0), norm.epsilon);
      const Vector mean = Splat(moments.mean[group]);
      const Vector inverse = Splat(moments.inverse_deviation[group]);
      ForPieces(groups, group, [&](Piece piece) HWY_ATTR {
        const Vector standard = hn::Mul(hn::Sub(piece.Load(norm.x), mean), inverse);
        piece.Store(
            hn::MulAdd(standard, piece.Parameter(norm.scale, 1), piece.Parameter(norm.bias, 0)), y);
      });
    }
  });
}

void DataGrad(const Standardized<float>& norm, const float* dy, float* dx) {
  const NormGroups& groups = norm.groups;
  const auto length = static_cast<double>(groups.length());
  ParallelFor(groups.count(), groups.length(), [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t group = begin; group < end; ++group) {
      const Vector mean = Splat(norm.moments.mean[group]);
      const Vector inverse = Splat(norm.Inverse(group));
      const auto standard = [&](Piece piece)
                                HWY_ATTR { return hn::Mul(piece.Centered(norm.x, mean), inverse); };
      const auto scaled = [&](Piece piece) HWY_ATTR {
        return hn::Mul(piece.Load(dy), piece.Parameter(norm.scale, 1));
      };
      Sums sums;
      ForPieces(groups, group, [&](Piece piece) HWY_ATTR {
        sums.Add(scaled(piece), hn::Mul(scaled(piece), standard(piece)));
      });
      const TwoSums total = sums.Total();
      const Vector through_mean = Splat(total.first / length);
      const Vector through_variance = Splat(total.second / length);
      ForPieces(groups, group, [&](Piece piece) HWY_ATTR {
        piece.Store(hn::Mul(hn::Sub(scaled(piece),
                                    hn::MulAdd(standard(piece), through_variance, through_mean)),
                            inverse),
                    dx);
      });
    }
  });
}

// For whole rows of channels: each thread adds up its own columns, row after row.
void ColumnGrads(const Standardized<float>& norm, const float* dy, NormGrads<float> grads) {
  const Images& images = norm.groups.images;
  ParallelFor((images.c + kWidth - 1) / kWidth, images.n * kWidth,
              [&](int64_t begin, int64_t end) HWY_ATTR {
                const int64_t first = begin * kWidth;
                const int64_t count = std::min(end * kWidth, images.c) - first;
                for (int64_t row = 0; row < images.n; ++row) {
                  const Vector mean = Splat(norm.moments.mean[row]);
                  const Vector inverse = Splat(norm.Inverse(row));
                  ForPieces(row * images.c + first, count, first, true, [&](Piece piece) HWY_ATTR {
                    const Piece sum{piece.channel, piece.count};
                    const auto add = [&](float* to, Vector v) HWY_ATTR {
                      if (to != nullptr) sum.Store(row == 0 ? v : hn::Add(sum.Load(to), v), to);
                    };
                    add(grads.bias, piece.Load(dy));
                    add(grads.scale,
                        hn::Mul(piece.Load(dy), hn::Mul(piece.Centered(norm.x, mean), inverse)));
                  });
                }
              });
}

void PlaneGrads(const Standardized<float>& norm, const float* dy, NormGrads<float> grads) {
  const Images& images = norm.groups.images;
  const int64_t area = norm.groups.area();
  ParallelFor(images.c, images.n * area, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t channel = begin; channel < end; ++channel) {
      Sums sums;
      for (int64_t image = 0; image < images.n; ++image) {
        const int64_t group = norm.groups.GroupOf(image, channel);
        const Vector mean = Splat(norm.moments.mean[group]);
        const Vector inverse = Splat(norm.Inverse(group));
        ForPieces(
            (image * images.c + channel) * area, area, channel, false, [&](Piece piece) HWY_ATTR {
              sums.Add(piece.Load(dy),
                       hn::Mul(piece.Load(dy), hn::Mul(piece.Centered(norm.x, mean), inverse)));
            });
      }
      NormParameterGrads<float>{.grads = grads}.Store(channel, sums.Total());
    }
  });
}

void NormalizeBackward(const Standardized<float>& norm, const float* dy, NormGrads<float> grads) {
  if (grads.x != nullptr) DataGrad(norm, dy, grads.x);
  if (grads.scale == nullptr && grads.bias == nullptr) return;
  norm.groups.length() == norm.groups.images.c&& norm.groups.area() == 1
      ? ColumnGrads(norm, dy, grads)
      : PlaneGrads(norm, dy, grads);
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(NormalizeForward);
HWY_EXPORT(NormalizeBackward);

void NormalizeSimd(const Normalization<float>& norm, Moments<float> moments, float* y) {
  HWY_DYNAMIC_DISPATCH(NormalizeForward)(norm, moments, y);
}

void NormalizeGradSimd(const Standardized<float>& norm, const float* dy, NormGrads<float> grads) {
  HWY_DYNAMIC_DISPATCH(NormalizeBackward)(norm, dy, grads);
}

}  // namespace oarlock
#endif
