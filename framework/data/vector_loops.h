// The loops that every value of a data set passes through, vectorised for the processor at hand.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace oarlock {

// These loops may read and write this many items past the end of an array, and read this many bytes
// on either side of a text.
inline constexpr size_t kVectorSlack = 64;

// Values [begin, begin + count) of an array.
struct ValueSpan {
  uint32_t begin;
  uint32_t count;
};

// The tokens of one line. Spaces and tabs separate them.
struct LineTokens {
  static constexpr uint64_t kOdd = UINT64_MAX;

  uint32_t* ends;    // of each token, from the start of the line
  uint64_t* values;  // of each token, or kOdd unless it is plain digits and well below 2^64
  uint32_t* odd;     // the indices of the kOdd ones, and then `count`
  uint32_t count = 0;
};

// `line` follows a blank or a line break, and runs to the next CR or LF, whose position is
// returned.
size_t SplitLine(const char* line, LineTokens& tokens);

// For tokens [first, first + count), sets `values` to the bits of a float where the token is up to
// seven digits, or six and a point, and to kOdd where it is not.
void ReadShortDecimals(const char* line, const LineTokens& tokens, size_t first, size_t count);

// Joins the values of `count` spans, which lie `stride` apart. `offsets` gets where each begins in
// `to`, and then the total. Returns the length of the shortest.
uint32_t GatherSpans(const ValueSpan* spans, size_t stride, size_t count, const uint64_t* values,
                     uint64_t* to, uint64_t* offsets);

// The least and the greatest; for no values, the first is above the second.
std::pair<uint64_t, uint64_t> RangeOf(const uint64_t* values, size_t count);
std::pair<float, float> RangeOf(const float* values, size_t count);

struct LengthSummary {
  int64_t shortest = INT64_MAX;
  int64_t longest = 0;
  int64_t filled = 0;
};

// Adds the `count` sequences that these offsets bound.
void SummarizeLengths(const int64_t* offsets, size_t count, LengthSummary& summary);

}  // namespace oarlock
