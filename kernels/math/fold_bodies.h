#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/math/fold.h"
#include "kernels/math/integers.h"
#include "kernels/math/scalar.h"

namespace oarlock {
namespace scalar {
#include "kernels/math/fold_terms.inc"
}  // namespace scalar

// Folds x [outer, size, inner] into out [outer, blocks, inner].
template <class T>
struct FoldBlocks {
  using Value = T;
  Fold fold;
  AxisView view;
  int64_t block;
  int64_t blocks;
  const T* x;
  T* out;
  T identity;

  OARLOCK_HD int64_t Start(int64_t output) const { return output / view.inner % blocks * block; }
  // The first value that an output folds.
  OARLOCK_HD const T* First(int64_t output) const {
    return x + (output / view.inner / blocks * view.size + Start(output)) * view.inner +
           output % view.inner;
  }
  OARLOCK_HD T Term(T value) const {
    if constexpr (std::is_floating_point_v<T>) {
      return scalar::FoldTerm(fold, value);
    } else {
      return value;
    }
  }

  OARLOCK_HD Value Identity() const { return identity; }
  OARLOCK_HD Value Combine(Value a, Value b) const {
    if constexpr (std::is_floating_point_v<T>) {
      return scalar::FoldPair(fold, a, b);
    } else if (fold >= Fold::kMax) {
      return (a < b) == (fold == Fold::kMax) ? b : a;
    } else {
      const auto wide = static_cast<int64_t>(a);
      return static_cast<T>(fold == Fold::kProduct ? WrappingMul<int64_t>(wide, b)
                                                   : WrappingAdd<int64_t>(wide, b));
    }
  }
  OARLOCK_HD int64_t Length(int64_t output) const {
    return scalar::Min(block, view.size - Start(output));
  }
  OARLOCK_HD Value Load(int64_t output, int64_t j) const {
    return Term(First(output)[j * view.inner]);
  }
  OARLOCK_HD void Store(int64_t output, Value total) const { out[output] = total; }
};

}  // namespace oarlock
