// Storage types of 16 bits. They convert to and from float, rounding to nearest even; arithmetic
// happens in float.
#pragma once

#include <cstdint>
#include <cstring>

#include "framework/base/portable.h"

namespace oarlock {

// std::bit_cast, which device code cannot call.
template <class To, class From>
OARLOCK_HD To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  OARLOCK_HD explicit BFloat16(float value) {
    const auto wide = BitCast<uint32_t>(value);
    const bool nan = (wide & 0x7fffffffU) > 0x7f800000U;
    bits = nan ? (wide >> 16) | 0x40 : (wide + 0x7fff + ((wide >> 16) & 1)) >> 16;
  }
  OARLOCK_HD operator float() const {  // NOLINT(google-explicit-constructor)
    return BitCast<float>(uint32_t{bits} << 16);
  }
};

struct Float16 {
  uint16_t bits;

  Float16() = default;
  OARLOCK_HD explicit Float16(float value) {
    const auto wide = BitCast<uint32_t>(value);
    const uint32_t size = wide & 0x7fffffffU;
    uint32_t narrow = 0;
    if (size >= 0x47800000U) {  // 65536 and above
      narrow = size > 0x7f800000U ? 0x7e00 : 0x7c00;
    } else if (size < 0x38800000U) {  // subnormal: adding 0.5 rounds to a multiple of 2^-24
      narrow = BitCast<uint32_t>(BitCast<float>(size) + 0.5F) - 0x3f000000U;
    } else {
      narrow = (size - 0x38000000U + 0xfff + ((size >> 13) & 1)) >> 13;
    }
    bits = ((wide >> 16) & 0x8000) | narrow;
  }
  OARLOCK_HD operator float() const {  // NOLINT(google-explicit-constructor)
    const uint32_t size = bits & 0x7fffU;
    const float value = size < 0x400    ? static_cast<float>(size) * 0x1p-24F
                        : size < 0x7c00 ? BitCast<float>((size << 13) + 0x38000000U)
                                        : BitCast<float>((size << 13) | 0x7f800000U);
    return (bits & 0x8000) != 0 ? -value : value;
  }
};

}  // namespace oarlock
