#pragma once

#include <cstdint>
#include <cstring>

#include "framework/base/dtype.h"
#include "framework/device/context.h"

namespace oarlock {

// Sets n elements to the one at `host_value`.
void FillElements(Context& context, int64_t element_bytes, void* to, int64_t n,
                  const void* host_value);

template <class T>
void Fill(Context& context, T* to, int64_t n, std::type_identity_t<T> value) {
  FillElements(context, sizeof(T), to, n, &value);
}

// With `value` converted to `dtype`.
void Fill(Context& context, DataType dtype, void* to, int64_t n, double value);

template <class T>
struct FillBody {
  T* to;
  T value;

  OARLOCK_HD void operator()(int64_t i) const { to[i] = value; }
};

}  // namespace oarlock
