#pragma once

#include <cstdint>
#include <type_traits>

#include "framework/base/dtype.h"
#include "framework/device/context.h"
#include "kernels/math/integers.h"

namespace oarlock {

// Floats become integers by truncation, saturating at 32 or 64 bits, with NaN as 0. Integers wrap.
void Cast(Context& context, DataType from_type, const void* from, DataType to_type, void* to,
          int64_t n);

template <class To, class From>
OARLOCK_HD To Converted(From value) {
  if constexpr (std::is_class_v<From>) {
    return Converted<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    return static_cast<To>(Saturated<std::conditional_t<sizeof(To) == 8, int64_t, int32_t>>(value));
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse)
  }
}

// For devices. The host picks the types outside the loop.
struct CastBody {
  DataType from_type;
  DataType to_type;
  const void* from;
  void* to;

  OARLOCK_HD void operator()(int64_t i) const {
    VisitType(from_type, [&]<class From>(From) {
      const From value = static_cast<const From*>(from)[i];
      VisitType(to_type, [&]<class To>(To) { static_cast<To*>(to)[i] = Converted<To>(value); });
    });
  }
};

}  // namespace oarlock
