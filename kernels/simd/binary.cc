#include "kernels/simd/binary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/binary.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

using V = Lanes;

#define OARLOCK_BINARY(Name, value)                    \
  struct Name##Formula {                               \
    static HWY_INLINE V Of(V x, V y) { return value; } \
  };
#include "kernels/math/binary_table.inc"

template <class Formula>
void MapTile(const WalkTile& shared, const float* x, const float* y, float* out) {
  const WalkTile tile = shared;  // a copy, which stores cannot alias
  const bool x_repeats = tile.a.column_step == 0;
  const bool y_repeats = tile.b.column_step == 0;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const float* x_row = x + tile.a.At(row, 0);
    const float* y_row = y + tile.b.At(row, 0);
    float* out_row = out + tile.index + row * tile.columns;
    const V x_first = *x_row;
    const V y_first = *y_row;
    for (const Chunk at : Chunks{tile.columns}) {
      at.Store(out_row, Formula::Of(x_repeats ? x_first : at.Load(x_row),
                                    y_repeats ? y_first : at.Load(y_row)));
    }
  }
}

void MapBinary(Binary op, const WalkTile& tile, const float* x, const float* y, float* out) {
  static constexpr decltype(&MapTile<AddFormula>) kMaps[] = {
#define OARLOCK_BINARY(Name, ...) MapTile<Name##Formula>,
#include "kernels/math/binary_table.inc"
  };
  kMaps[static_cast<int>(op)](tile, x, y, out);
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(MapBinary);

void simd::ApplyBinary(Binary op, const WalkTile& tile, const float* x, const float* y,
                       float* out) {
  HWY_DYNAMIC_DISPATCH(MapBinary)(op, tile, x, y, out);
}

}  // namespace oarlock
#endif
