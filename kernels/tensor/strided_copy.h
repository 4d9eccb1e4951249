// Copies a box of elements between two strided arrays, which must not overlap.
#pragma once

#include <cstdint>

#include "framework/base/dims.h"
#include "framework/device/context.h"

namespace oarlock {

// Steps are in elements and may be negative. Those of `from` may be 0, which repeats it.
void StridedCopy(Context& context, int64_t element_bytes, const Dims& box, const void* from,
                 const Dims& from_steps, void* to, const Dims& to_steps);

// Repeats the sizes of 1 in `dims` to fill `box`, which has the same rank.
void BroadcastCopy(Context& context, int64_t element_bytes, const Dims& dims, const void* from,
                   const Dims& box, void* to);

// `rows` runs of `bytes` each, on the calling thread of the host. The steps are in bytes too.
void CopyRuns(const char* from, int64_t from_step, char* to, int64_t to_step, int64_t rows,
              int64_t bytes);

// `data` moved on by a number of bytes.
inline const void* Advanced(const void* data, int64_t bytes) {
  return static_cast<const char*>(data) + bytes;
}
inline void* Advanced(void* data, int64_t bytes) { return static_cast<char*>(data) + bytes; }

template <class T>
struct CopyItem {
  const T* from;
  T* to;

  OARLOCK_HD void operator()(int64_t, int64_t at_from, int64_t at_to) const {
    to[at_to] = from[at_from];
  }
};

}  // namespace oarlock
