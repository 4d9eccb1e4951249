// Numbers in a data file. The fast paths cover plain spellings and leave the rest to the library.
// They may read 24 bytes from the start of a word.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace oarlock {

// False unless the whole word is an integer from 0 to 2^64 - 1.
bool ParseId(std::string_view word, uint64_t& value);
// False unless the whole word is a finite float. One too small for a float is 0.
bool ParseAnyFloat(std::string_view word, float& value);

struct LeadingDigits {
  // Up to eight digits at once, without a branch on their number.
  explicit LeadingDigits(const char* text) {
    memcpy(&value, text, 8);
    value ^= 0x3030303030303030;
    count = std::countr_zero(((value + 0x7676767676767676) | value) & 0x8080808080808080) / 8;
    value = count == 0 ? 0 : value << (64 - 8 * count);
    value = (value * 2561 >> 8) & 0x00ff00ff00ff00ff;
    value = (value * 6553601 >> 16) & 0x0000ffff0000ffff;
    value = value * 42949672960001 >> 32;
  }

  uint64_t value = 0;
  int count;
};

// As ParseAnyFloat, for a word inside a piece of text.
inline bool ParseFloat(std::string_view word, float& value) {
  static constexpr int32_t kPowersOfTen[] = {1,      10,      100,      1000,     10000,
                                             100000, 1000000, 10000000, 100000000};
  const bool negative = word.starts_with('-');
  const char* next = word.data() + (negative ? 1 : 0);
  const LeadingDigits whole(next);
  next += whole.count;
  uint64_t mantissa = whole.value;
  int32_t scale = 1;
  if (*next == '.') {
    const LeadingDigits fraction(next + 1);
    next += 1 + fraction.count;
    scale = kPowersOfTen[fraction.count];
    mantissa = mantissa * scale + fraction.value;
  }
  if (whole.count == 0 || mantissa > (1 << 24) || next != word.data() + word.size()) [[unlikely]] {
    return ParseAnyFloat(word, value);
  }
  // Both numbers are exact in a float, so their quotient is rounded correctly.
  const float size = static_cast<float>(static_cast<int32_t>(mantissa)) / static_cast<float>(scale);
  value = negative ? -size : size;
  return true;
}

}  // namespace oarlock
