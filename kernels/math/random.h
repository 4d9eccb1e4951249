// Counter-based random numbers: draw i depends only on the key and on i, so every place and every
// thread count gives the same ones. The sequence is SplitMix64's, from a start that hashes the key.
#pragma once

#include <cstdint>

#include "framework/device/context.h"

namespace oarlock {

class RandomStream {
 public:
  // The two words of Frame::Random.
  OARLOCK_HD RandomStream(uint64_t seed, uint64_t stream)
      : start_(Mix(Mix(seed + kStep) + stream)) {}

  OARLOCK_HD uint64_t Bits(int64_t i) const {
    return Mix(start_ + (static_cast<uint64_t>(i) + 1) * kStep);
  }
  // In [0, 1).
  template <class T>
  OARLOCK_HD T Uniform(int64_t i) const {
    constexpr int kDigits = sizeof(T) == 4 ? 24 : 53;
    return static_cast<T>(static_cast<int64_t>(Bits(i) >> (64 - kDigits))) *
           (1 / static_cast<T>(int64_t{1} << kDigits));
  }
  // In [0, count).
  OARLOCK_HD uint64_t Below(int64_t i, uint64_t count) const {
    return static_cast<uint64_t>(static_cast<__uint128_t>(Bits(i)) * count >> 64);
  }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

  OARLOCK_HD static uint64_t Mix(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  uint64_t start_;
};

template <class T>
struct DrawUniform {
  RandomStream random;
  T low;
  T high;
  T* out;

  OARLOCK_HD void operator()(int64_t i) const {
    // For floats the product is exact, so a processor that fuses it with the sum draws the same.
    const auto value = static_cast<T>(low + static_cast<double>(high - low) * random.Uniform<T>(i));
    out[i] = value < high ? value : low;  // rounding can reach `high`
  }
};

// From `reach` times (-1, 1), on a grid that holds neither end.
template <class T>
struct DrawSigned {
  RandomStream random;
  T reach;
  T* out;

  OARLOCK_HD void operator()(int64_t i) const {
    const auto odd = static_cast<int32_t>(random.Bits(i) >> 39 | 1) - (1 << 24);
    out[i] = static_cast<T>(odd) * static_cast<T>(0x1p-24) * reach;
  }
};

template <class T>
struct DrawBernoulli {
  RandomStream random;
  const T* chances;
  T* out;

  OARLOCK_HD void operator()(int64_t i) const {
    out[i] = random.Uniform<T>(i) < chances[i] ? 1 : 0;
  }
};

template <class T>
struct DrawIntegers {
  RandomStream random;
  int64_t low;
  uint64_t count;
  T* out;

  OARLOCK_HD void operator()(int64_t i) const {
    out[i] = static_cast<T>(static_cast<uint64_t>(low) + random.Below(i, count));
  }
};

}  // namespace oarlock
