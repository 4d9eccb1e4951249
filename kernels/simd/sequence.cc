#include "kernels/simd/sequence.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/sequence.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class D, class T>
HWY_INLINE hn::Vec<D> LoadUpTo(D d, const T* from, int64_t count) {
  return count >= hn::MaxLanes(d) ? hn::LoadU(d, from) : hn::LoadN(d, from, count);
}

template <class D, class T>
HWY_INLINE void StoreUpTo(hn::Vec<D> value, D d, T* to, int64_t count) {
  count >= hn::MaxLanes(d) ? hn::StoreU(value, d, to) : hn::StoreN(value, d, to, count);
}

// Rows are numbered by integers as wide as the values, so that one mask serves both.
template <class T>
void PoolRows(const PoolSequences<T>& given, int64_t first, int64_t last) {
  const PoolSequences<T> p = given;
  const hn::ScalableTag<T> d;
  const hn::RebindToSigned<decltype(d)> di;
  using Row = hn::TFromD<decltype(di)>;
  const bool compares = p.pooling == Pooling::kMax || p.pooling == Pooling::kMin;
  for (int64_t sequence = first; sequence < last; ++sequence) {
    const int64_t begin = p.offsets[sequence];
    const int64_t end = p.offsets[sequence + 1];
    const int64_t start = p.pooling == Pooling::kLast ? end - 1 : begin;
    for (int64_t column = 0; column < p.width; column += hn::MaxLanes(d)) {
      const int64_t count = std::min<int64_t>(hn::MaxLanes(d), p.width - column);
      auto value =
          begin < end ? LoadUpTo(d, p.x + start * p.width + column, count) : hn::Set(d, p.pad);
      auto best = hn::Set(di, static_cast<Row>(begin < end && !Adds(p.pooling) ? start : -1));
      if (begin < end && Adds(p.pooling)) {
        for (int64_t row = begin + 1; row < end; ++row)
          value = hn::Add(value, LoadUpTo(d, p.x + row * p.width + column, count));
        value = hn::Mul(value, hn::Set(d, PoolingScale<T>(p.pooling, end - begin)));
      }
      for (int64_t row = begin + 1; compares && row < end; ++row) {
        const auto next = LoadUpTo(d, p.x + row * p.width + column, count);
        const auto better =
            hn::Or(p.pooling == Pooling::kMax ? hn::Gt(next, value) : hn::Lt(next, value),
                   hn::IsNaN(next));
        value = hn::IfThenElse(better, next, value);
        best = hn::IfThenElse(hn::RebindMask(di, better), hn::Set(di, static_cast<Row>(row)), best);
      }
      StoreUpTo(value, d, p.out + sequence * p.width + column, count);
      if (p.picked == nullptr) continue;
      const hn::Rebind<int32_t, decltype(d)> narrow;
      if constexpr (sizeof(T) == 4) {
        StoreUpTo(best, narrow, p.picked + sequence * p.width + column, count);
      } else {
        StoreUpTo(hn::DemoteTo(narrow, best), narrow, p.picked + sequence * p.width + column,
                  count);
      }
    }
  }
}

template <class T>
void SpreadRows(const PoolSequencesGrad<T>& given, int64_t first, int64_t last) {
  const PoolSequencesGrad<T> p = given;
  const hn::ScalableTag<T> d;
  for (int64_t sequence = first; sequence < last; ++sequence) {
    const int64_t begin = p.offsets[sequence];
    const int64_t end = p.offsets[sequence + 1];
    if (begin == end) continue;
    const T* dout = p.dout + sequence * p.width;
    if (Adds(p.pooling)) {
      const auto scale = hn::Set(d, PoolingScale<T>(p.pooling, end - begin));
      for (int64_t row = begin; row < end; ++row) {
        for (int64_t column = 0; column < p.width; column += hn::MaxLanes(d)) {
          StoreUpTo(hn::Mul(LoadUpTo(d, dout + column, p.width - column), scale), d,
                    p.dx + row * p.width + column, p.width - column);
        }
      }
      continue;
    }
    std::fill(p.dx + begin * p.width, p.dx + end * p.width, T{0});
    for (int64_t column = 0; column < p.width; ++column) {
      const int64_t row = p.Source(sequence, column);
      if (row >= begin && row < end) p.dx[row * p.width + column] = dout[column];
    }
  }
}

template <class T>
void BestScores(int64_t tags, const T* scores, const T* transition, const T* emission, T* next) {
  const hn::ScalableTag<T> d;
  for (int64_t j = 0; j < tags; j += hn::MaxLanes(d)) {
    const auto through = [&](int64_t i) HWY_ATTR {
      return hn::Add(hn::Set(d, scores[i]), LoadUpTo(d, transition + i * tags + j, tags - j));
    };
    // Two chains, so that one maximum need not wait for the last.
    auto even = through(tags - 1);
    auto odd = even;
    for (int64_t i = 0; i + 1 < tags; i += 2) {
      even = hn::Max(even, through(i));
      odd = hn::Max(odd, through(i + 1));
    }
    StoreUpTo(hn::Add(hn::Max(even, odd), LoadUpTo(d, emission + j, tags - j)), d, next + j,
              tags - j);
  }
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

template <class T>
void PoolOnLanes(const PoolSequences<T>& pool, int64_t begin, int64_t end) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(PoolRows<T>)(pool, begin, end);
}

template <class T>
void PoolGradOnLanes(const PoolSequencesGrad<T>& grad, int64_t begin, int64_t end) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(SpreadRows<T>)(grad, begin, end);
}

template <class T>
void BestScoresOnLanes(int64_t tags, const T* scores, const T* transition, const T* emission,
                       T* next) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(BestScores<T>)(tags, scores, transition, emission, next);
}

template void PoolOnLanes(const PoolSequences<float>&, int64_t, int64_t);
template void PoolOnLanes(const PoolSequences<double>&, int64_t, int64_t);
template void PoolGradOnLanes(const PoolSequencesGrad<float>&, int64_t, int64_t);
template void PoolGradOnLanes(const PoolSequencesGrad<double>&, int64_t, int64_t);
template void BestScoresOnLanes(int64_t, const float*, const float*, const float*, float*);
template void BestScoresOnLanes(int64_t, const double*, const double*, const double*, double*);

}  // namespace oarlock
#endif
