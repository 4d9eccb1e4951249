#include "kernels/simd/bfloat.h"

#include <algorithm>

#include "kernels/math/gemm_parts.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/bfloat.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

// Words are moved as floats, which leaves their bits alone.
constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<uint32_t> kWords;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr int64_t kSide = 16;

// The high half is the nearest bfloat16, or the even one of two.
HWY_INLINE auto Rounded(hn::Vec<decltype(kFloats)> x) {
  const auto bits = hn::BitCast(kWords, x);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kWords, 1));
  return hn::IfThenElse(hn::RebindMask(kWords, hn::IsNaN(x)), hn::Set(kWords, 0x7fc00000),
                        hn::Add(hn::Add(bits, odd), hn::Set(kWords, 0x7fff)));
}

// For lines whose terms are neighbours in memory: to[line, pair].
void PairAlong(const float* from, int64_t stride, int64_t lines, int64_t terms, int64_t pairs,
               float* to) {
  const hn::ScalableTag<uint16_t> halves;
  for (int64_t line = 0; line < lines; ++line, from += stride) {
    for (int64_t pair = 0; pair < pairs; pair += kLanes) {
      const auto low = Rounded(LoadUpTo(kFloats, from + 2 * pair, terms - 2 * pair));
      const auto high =
          Rounded(LoadUpTo(kFloats, from + 2 * pair + kLanes, terms - 2 * pair - kLanes));
      const auto both = hn::ConcatOdd(halves, hn::BitCast(halves, high), hn::BitCast(halves, low));
      hn::StoreU(hn::BitCast(kFloats, both), kFloats, to + line * pairs + pair);
    }
  }
}

// For terms that are `stride` apart: to[pair, line], in panels of `width` lines that are `step`
// apart.
void PairAcross(const float* from, int64_t stride, int64_t lines, int64_t terms, int64_t pairs,
                int64_t width, int64_t step, float* to) {
  for (int64_t pair = 0; pair < pairs; ++pair, from += 2 * stride) {
    const int64_t first_lines = 2 * pair < terms ? lines : 0;
    const int64_t second_lines = 2 * pair + 1 < terms ? lines : 0;
    float* panel = to + pair * width;
    for (int64_t start = 0; start < lines; start += width, panel += step) {
      for (int64_t line = start; line < start + width; line += kLanes) {
        const auto low = Rounded(LoadUpTo(kFloats, from + line, first_lines - line));
        const auto high = Rounded(LoadUpTo(kFloats, from + stride + line, second_lines - line));
        const auto both = hn::OrAnd(hn::ShiftRight<16>(low), high, hn::Set(kWords, 0xffff0000));
        hn::StoreU(hn::BitCast(kFloats, both), kFloats, panel + line - start);
      }
    }
  }
}

}  // namespace

void RoundLeft(const MatrixRef& a, int64_t rows, int64_t terms, int64_t pairs, float* to) {
  const auto* from = static_cast<const float*>(a.data);
  if (!a.transposed) return PairAlong(from, a.stride, rows, terms, pairs, to);
  constexpr int64_t kRows = 256;
  HWY_ALIGN float strip[kSide * kRows];
  for (int64_t row = 0; row < rows; row += kRows) {
    const int64_t count = std::min(kRows, rows - row);
    const int64_t width = (count + kSide - 1) / kSide * kSide;
    for (int64_t pair = 0; pair < pairs; pair += kSide) {
      PairAcross(from + 2 * pair * a.stride + row, a.stride, count, terms - 2 * pair, kSide, width,
                 0, strip);
      Pack({strip, width, true}, count, kSide, kSide, pairs, to + row * pairs + pair);
    }
  }
}

void RoundRight(const MatrixRef& b, int64_t terms, int64_t columns, int64_t pairs, float* to) {
  constexpr int64_t kPanel = simd::kPairPanel;
  const auto* from = static_cast<const float*>(b.data);
  if (!b.transposed)
    return PairAcross(from, b.stride, columns, terms, pairs, kPanel, pairs * kPanel, to);
  constexpr int64_t kPairs = 256;
  HWY_ALIGN float strip[kSide * kPairs];
  for (int64_t column = 0; column < (columns + kPanel - 1) / kPanel * kPanel; column += kSide) {
    const int64_t count = std::clamp<int64_t>(columns - column, 0, kSide);
    for (int64_t pair = 0; pair < pairs; pair += kPairs) {
      const int64_t some = std::min(kPairs, pairs - pair);
      PairAlong(from + column * b.stride + 2 * pair, b.stride, count, terms - 2 * pair, some,
                strip);
      Pack({strip, some, true}, some, count, kSide, kPanel,
           to + (column / kPanel * pairs + pair) * kPanel + column % kPanel);
    }
  }
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(RoundLeft);
void simd::RoundLeftFactor(const MatrixRef& a, int64_t rows, int64_t terms, int64_t pairs,
                           uint32_t* to) {
  HWY_DYNAMIC_DISPATCH(RoundLeft)(a, rows, terms, pairs, reinterpret_cast<float*>(to));
}

HWY_EXPORT(RoundRight);
void simd::RoundRightFactor(const MatrixRef& b, int64_t terms, int64_t columns, int64_t pairs,
                            uint32_t* to) {
  HWY_DYNAMIC_DISPATCH(RoundRight)(b, terms, columns, pairs, reinterpret_cast<float*>(to));
}

}  // namespace oarlock
#endif
