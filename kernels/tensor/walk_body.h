// Runs an item, `void operator()(int64_t index, int64_t a, int64_t b) const`, over a walk on any
// place. For CUDA, list WalkBody<Item>.
#pragma once

#include <cstdint>
#include <type_traits>

#include "framework/device/context.h"
#include "kernels/tensor/walk.h"

namespace oarlock {

template <class Item>
struct WalkBody {
  Walk walk;
  Item item;

  OARLOCK_HD void operator()(int64_t i) const {
    const Walk::Offsets at = walk.At(i);
    item(i, at.a, at.b);
  }
};

template <class Item>
void ForEachIn(Context& context, const Walk& walk, const Item& item) {
  if (!context.on_host()) return context.ForEach(walk.count, WalkBody<Item>{walk, item});
  walk.ForEachTile(4, [&](const WalkTile& shared) {
    // Copies, which stores cannot alias.
    const WalkTile tile = shared;
    const Item run = item;
    const auto visit = [&](auto a_step, auto b_step) {
      for (int64_t row = 0; row < tile.rows; ++row) {
        const int64_t first = tile.index + row * tile.columns;
        const int64_t a = tile.a.At(row, 0);
        const int64_t b = tile.b.At(row, 0);
        OARLOCK_INDEPENDENT
        for (int64_t i = 0; i < tile.columns; ++i) run(first + i, a + i * a_step, b + i * b_step);
      }
    };
    // With constant steps, the loop can run on vectors.
    constexpr std::integral_constant<int64_t, 0> kRepeats;
    constexpr std::integral_constant<int64_t, 1> kContiguous;
    if (tile.a.column_step == 1 && tile.b.column_step == 1) return visit(kContiguous, kContiguous);
    if (tile.a.column_step == 1 && tile.b.column_step == 0) return visit(kContiguous, kRepeats);
    visit(tile.a.column_step, tile.b.column_step);
  });
}

}  // namespace oarlock
