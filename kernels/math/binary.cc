#include "kernels/math/binary.h"

#include "kernels/math/binary_bodies.h"
#include "kernels/simd/binary.h"
#include "kernels/tensor/walk_body.h"

namespace oarlock {

template <class T>
void ApplyBinary(Context& context, Binary op, const T* x, const T* y, T* out, int64_t n) {
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host()) {
      return ParallelFor(n, 1, [&](int64_t begin, int64_t end) {
        simd::ApplyBinary(op, {begin, 1, end - begin, {begin, 0, 1}, {begin, 0, 1}}, x, y, out);
      });
    }
  }
  ApplyBinary(context, op, Walk({n}, {1}, {1}), x, y, out);
}

template <class T>
void ApplyBinary(Context& context, Binary op, const Walk& walk, const T* x, const T* y, T* out) {
  if constexpr (std::is_same_v<T, float>) {
    const bool steps_by_one = ((walk.a.back() | walk.b.back()) & ~int64_t{1}) == 0;
    if (context.on_host() && steps_by_one) {
      return walk.ForEachTile(
          1, [&](const WalkTile& tile) { simd::ApplyBinary(op, tile, x, y, out); });
    }
  }
  ForEachIn(context, walk, BinaryItem<T>{op, x, y, out});
}

#define OARLOCK_INSTANTIATE(T)                                                                     \
  template void ApplyBinary(Context&, Binary, const T*, const T*, std::add_pointer_t<T>, int64_t); \
  template void ApplyBinary(Context&, Binary, const Walk&, const T*, const T*,                     \
                            std::add_pointer_t<T>)
OARLOCK_INSTANTIATE(float);
OARLOCK_INSTANTIATE(double);
OARLOCK_INSTANTIATE(int32_t);
OARLOCK_INSTANTIATE(int64_t);

}  // namespace oarlock
