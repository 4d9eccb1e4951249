#include "framework/data/vector_loops.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "framework/data/vector_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<uint8_t, 64> kBytes;
constexpr hn::Repartition<uint32_t, decltype(kBytes)> kHalves;
constexpr hn::Repartition<uint64_t, decltype(kBytes)> kWords;
using Bytes = hn::Vec<decltype(kBytes)>;
using Words = hn::Vec<decltype(kWords)>;
using WordMask = hn::Mask<decltype(kWords)>;

// Space, tab, LF and CR differ in their low four bits.
HWY_INLINE auto IsSeparator(Bytes text) {
  const Bytes table =
      hn::Dup128VecFromValues(kBytes, ' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', 0, 0, '\r', 0, 0);
  return hn::Eq(hn::TableLookupBytes(table, hn::And(text, hn::Set(kBytes, 15))), text);
}

HWY_INLINE size_t FindTokenEnds(const char* line, LineTokens& tokens) {
  const size_t step = hn::Lanes(kBytes);
  const size_t lanes = hn::Lanes(kHalves);
  uint32_t* to = tokens.ends;
  auto positions = hn::Iota(kHalves, 0);
  uint64_t after_blank = 1;
  for (size_t at = 0;; at += step) {
    const Bytes text = hn::LoadU(kBytes, reinterpret_cast<const uint8_t*>(line + at));
    const uint64_t blanks = hn::BitsFromMask(kBytes, IsSeparator(text));
    const uint64_t breaks = hn::BitsFromMask(
        kBytes, hn::Or(hn::Eq(text, hn::Set(kBytes, '\n')), hn::Eq(text, hn::Set(kBytes, '\r'))));
    uint64_t ends = blanks & ~(blanks << 1 | after_blank) & (breaks ^ (breaks - 1));
    after_blank = blanks >> (step - 1);
    HWY_UNROLL(4)
    for (int part = 0; part < 4; ++part) {
      const uint64_t bits = ends & ((uint64_t{1} << lanes) - 1);
      hn::StoreU(hn::CompressBits(positions, reinterpret_cast<const uint8_t*>(&bits)), kHalves, to);
      to += hwy::PopCount(bits);
      positions = hn::Add(positions, hn::Set(kHalves, lanes));
      ends >>= lanes;
    }
    if (breaks != 0) {
      tokens.count = to - tokens.ends;
      return at + std::countr_zero(breaks);
    }
  }
}

// Each eight bytes, which hold 0 to 9, as a decimal number.
HWY_INLINE Words Decimal(Bytes digits) {
  const hn::Repartition<int8_t, decltype(kBytes)> signed_bytes;
  const hn::Repartition<int16_t, decltype(kBytes)> pairs;
  const hn::Repartition<int32_t, decltype(kBytes)> quads;
  const auto twos =
      hn::SatWidenMulPairwiseAdd(pairs, digits, hn::BitCast(signed_bytes, hn::Set(pairs, 0x010a)));
  const auto fours = hn::BitCast(
      kHalves, hn::WidenMulPairwiseAdd(quads, twos, hn::BitCast(pairs, hn::Set(quads, 0x10064))));
  return hn::Add(hn::MulEven(fours, hn::Set(kHalves, 10000)),
                 hn::ShiftRight<32>(hn::BitCast(kWords, fours)));
}

// The digits at the end of each eight bytes.
struct Digits {
  Words value;
  Words before;   // all bits of the bytes before them
  Words stop;     // and of the last such byte
  WordMask full;  // all eight are digits
  WordMask odd;   // something other than a separator stands before them
};

HWY_INLINE Digits LastDigits(Words words) {
  const Bytes text = hn::BitCast(kBytes, words);
  const Bytes digits = hn::Sub(text, hn::Set(kBytes, '0'));
  Words before = hn::BitCast(kWords, hn::VecFromMask(kBytes, hn::Gt(digits, hn::Set(kBytes, 9))));
  before = hn::Or(before, hn::ShiftRight<8>(before));
  before = hn::Or(before, hn::ShiftRight<16>(before));
  before = hn::Or(before, hn::ShiftRight<32>(before));
  const Words stop = hn::AndNot(hn::ShiftRight<8>(before), before);
  const Words separators = hn::BitCast(kWords, hn::VecFromMask(kBytes, IsSeparator(text)));
  return {Decimal(hn::AndNot(hn::BitCast(kBytes, before), digits)), before, stop,
          hn::Eq(before, hn::Zero(kWords)), hn::Ne(hn::AndNot(separators, stop), hn::Zero(kWords))};
}

// The eight bytes that begin `bytes` before the end of each of the next tokens.
HWY_INLINE Words BeforeEnds(const char* line, const uint32_t* ends, int bytes) {
  const hn::RebindToSigned<decltype(kWords)> offsets;
  const Words at = hn::PromoteTo(kWords, hn::LoadU(hn::Rebind<uint32_t, decltype(kWords)>(), ends));
  return hn::GatherOffset(kWords, reinterpret_cast<const uint64_t*>(line - bytes),
                          hn::BitCast(offsets, at));
}

// Adds the digits before the last eight, in the lanes that have any.
HWY_INLINE void AddLeadingDigits(const char* line, const uint32_t* ends, Digits& number) {
  constexpr uint64_t kSafeTop = 1843;  // 2^64 is 1844 6744...
  const Digits middle = LastDigits(BeforeEnds(line, ends, 16));
  const Words scaled = hn::MulEven(hn::BitCast(kHalves, middle.value), hn::Set(kHalves, 100000000));
  number.value = hn::Add(number.value, hn::IfThenElseZero(number.full, scaled));
  number.odd = hn::Or(number.odd, hn::And(number.full, middle.odd));
  const WordMask longer = hn::And(number.full, middle.full);
  if (hn::AllFalse(kWords, longer)) return;
  const Digits top = LastDigits(BeforeEnds(line, ends, 24));
  const Words highest = hn::Mul(top.value, hn::Set(kWords, 10000000000000000));
  number.value = hn::Add(number.value, hn::IfThenElseZero(longer, highest));
  const WordMask large = hn::Or(top.full, hn::Gt(top.value, hn::Set(kWords, kSafeTop)));
  number.odd = hn::Or(number.odd, hn::And(longer, hn::Or(top.odd, large)));
}

size_t SplitLineHere(const char* line, LineTokens& tokens) {
  const size_t length = FindTokenEnds(line, tokens);
  const size_t lanes = hn::Lanes(kWords);
  const size_t count = tokens.count;
  uint32_t* const ends = tokens.ends;
  uint64_t* const values = tokens.values;
  uint32_t* odd = tokens.odd;
  // The lanes past the last token repeat it.
  hn::StoreU(hn::Set(kHalves, count > 0 ? ends[count - 1] : 0), kHalves, ends + count);
  for (size_t i = 0; i < count; i += lanes) {
    HWY_UNROLL(8)
    for (size_t k = 0; k < lanes; ++k) memcpy(values + i + k, line + ends[i + k] - 8, 8);
  }
  for (size_t i = 0; i < count; i += lanes) {
    Digits number = LastDigits(hn::LoadU(kWords, values + i));
    if (!hn::AllFalse(kWords, number.full)) AddLeadingDigits(line, ends + i, number);
    hn::StoreU(hn::Or(number.value, hn::VecFromMask(kWords, number.odd)), kWords, values + i);
    for (uint64_t bits = hn::BitsFromMask(kWords, number.odd); bits != 0; bits &= bits - 1)
      *odd++ = std::min(i + std::countr_zero(bits), count);
  }
  *odd = count;
  return length;
}

void ReadShortDecimalsHere(const char* line, const LineTokens& tokens, size_t first, size_t count) {
  const hn::Rebind<uint32_t, decltype(kWords)> halves;
  const hn::Rebind<int32_t, decltype(kWords)> integers;
  const hn::Rebind<float, decltype(kWords)> floats;
  const auto as_float = [&](Words number) HWY_ATTR {
    return hn::ConvertTo(floats, hn::BitCast(integers, hn::TruncateTo(halves, number)));
  };
  const Words zero = hn::Zero(kWords);
  for (size_t i = first; i < first + count; i += hn::Lanes(kWords)) {
    const Words text = BeforeEnds(line, tokens.ends + i, 8);
    const Digits tail = LastDigits(text);
    const Words others = hn::Xor(text, hn::BitCast(kWords, hn::Set(kBytes, '.')));
    const WordMask point = hn::AndNot(tail.full, hn::Eq(hn::And(others, tail.stop), zero));
    // What stands before the point moves over it. The NUL that comes in ends no token.
    const Words moved = hn::IfThenElseZero(point, tail.before);
    const Digits all = LastDigits(hn::BitwiseIfThenElse(moved, hn::ShiftLeft<8>(text), text));
    const Words scale =
        hn::IfThenElse(point, Decimal(hn::And(hn::BitCast(kBytes, tail.stop), hn::Set(kBytes, 1))),
                       hn::Set(kWords, 1));
    // Both numbers are exact in a float, so their quotient is rounded correctly.
    const auto value = hn::Div(as_float(all.value), as_float(scale));
    const WordMask no_digits = hn::Eq(all.before, hn::Not(zero));
    const Words odd = hn::VecFromMask(kWords, hn::Or(hn::Or(all.full, all.odd), no_digits));
    hn::StoreN(hn::Or(hn::PromoteTo(kWords, hn::BitCast(halves, value)), odd), kWords,
               tokens.values + i, first + count - i);
  }
}

uint32_t GatherSpansHere(const ValueSpan* spans, size_t stride, size_t count,
                         const uint64_t* values, uint64_t* to, uint64_t* offsets) {
  // Most spans are short, and copying more than they hold saves a branch on their length.
  constexpr uint32_t kStep = 8;
  uint32_t shortest = UINT32_MAX;
  uint64_t total = 0;
  for (size_t i = 0; i < count; ++i) {
    const ValueSpan span = spans[i * stride];
    uint32_t done = 0;
    do {
      HWY_UNROLL(4)
      for (size_t k = 0; k < kStep; k += hn::Lanes(kWords))
        hn::StoreU(hn::LoadU(kWords, values + span.begin + done + k), kWords,
                   to + total + done + k);
      done += kStep;
    } while (HWY_UNLIKELY(done < span.count));
    offsets[i] = total;
    total += span.count;
    shortest = std::min(shortest, span.count);
  }
  offsets[count] = total;
  return count == 0 ? 0 : shortest;
}

template <class T>
HWY_INLINE std::pair<T, T> Range(const T* values, size_t count) {
  const hn::ScalableTag<T> d;
  auto low = hn::Set(d, std::numeric_limits<T>::max());
  auto high = hn::Set(d, std::numeric_limits<T>::lowest());
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    low = hn::Min(low, hn::LoadU(d, values + i));
    high = hn::Max(high, hn::LoadU(d, values + i));
  }
  low = hn::Min(low, hn::LoadNOr(low, d, values + i, count - i));
  high = hn::Max(high, hn::LoadNOr(high, d, values + i, count - i));
  return {hn::ReduceMin(d, low), hn::ReduceMax(d, high)};
}

std::pair<uint64_t, uint64_t> RangeOfIds(const uint64_t* ids, size_t n) { return Range(ids, n); }
std::pair<float, float> RangeOfFloats(const float* values, size_t n) { return Range(values, n); }

void SummarizeLengthsHere(const int64_t* offsets, size_t count, LengthSummary& summary) {
  const hn::ScalableTag<int64_t> d;
  auto low = hn::Set(d, summary.shortest);
  auto high = hn::Set(d, summary.longest);
  size_t filled = 0;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto lengths =
        hn::Sub(hn::LoadN(d, offsets + i + 1, count - i), hn::LoadN(d, offsets + i, count - i));
    low = hn::MaskedMinOr(low, hn::FirstN(d, std::min(count - i, hn::Lanes(d))), low, lengths);
    high = hn::Max(high, lengths);
    filled += hn::CountTrue(d, hn::Gt(lengths, hn::Zero(d)));
  }
  summary = {hn::ReduceMin(d, low), hn::ReduceMax(d, high),
             summary.filled + static_cast<int64_t>(filled)};
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(SplitLineHere);
HWY_EXPORT(ReadShortDecimalsHere);
HWY_EXPORT(GatherSpansHere);
HWY_EXPORT(RangeOfIds);
HWY_EXPORT(RangeOfFloats);
HWY_EXPORT(SummarizeLengthsHere);

size_t SplitLine(const char* line, LineTokens& tokens) {
  return HWY_DYNAMIC_DISPATCH(SplitLineHere)(line, tokens);
}

void ReadShortDecimals(const char* line, const LineTokens& tokens, size_t first, size_t count) {
  HWY_DYNAMIC_DISPATCH(ReadShortDecimalsHere)(line, tokens, first, count);
}

uint32_t GatherSpans(const ValueSpan* spans, size_t stride, size_t count, const uint64_t* values,
                     uint64_t* to, uint64_t* offsets) {
  return HWY_DYNAMIC_DISPATCH(GatherSpansHere)(spans, stride, count, values, to, offsets);
}

std::pair<uint64_t, uint64_t> RangeOf(const uint64_t* values, size_t count) {
  return HWY_DYNAMIC_DISPATCH(RangeOfIds)(values, count);
}

std::pair<float, float> RangeOf(const float* values, size_t count) {
  return HWY_DYNAMIC_DISPATCH(RangeOfFloats)(values, count);
}

void SummarizeLengths(const int64_t* offsets, size_t count, LengthSummary& summary) {
  HWY_DYNAMIC_DISPATCH(SummarizeLengthsHere)(offsets, count, summary);
}

}  // namespace oarlock
#endif
