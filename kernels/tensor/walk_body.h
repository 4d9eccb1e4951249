// Runs an item, `void operator()(int64_t index, int64_t a, int64_t b) const`, over a walk on any
// place. For CUDA, list WalkBody<Item>.
#pragma once

#include <cstdint>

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
    for (int64_t row = 0; row < tile.rows; ++row) {
      for (int64_t i = 0; i < tile.columns; ++i) {
        run(tile.index + row * tile.columns + i, tile.a.At(row, i), tile.b.At(row, i));
      }
    }
  });
}

}  // namespace oarlock
