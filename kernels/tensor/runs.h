// Bodies over a matrix that have work to share between the columns of a row. Beside `width`, such a
// body has
//   void Run(int64_t row, int64_t first, int64_t last) const;
// The host gives it runs of columns, and a device one column for each thread. For CUDA, list
// RunBody<Body>.
#pragma once

#include <algorithm>
#include <cstdint>

#include "framework/device/context.h"

namespace oarlock {

template <class Body>
struct RunBody : Body {
  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    this->Run(row, column, column + 1);
  }
};

// `count` and `cost` are of elements.
template <class Body>
void ForEachRun(Context& context, int64_t count, const Body& body, int64_t cost = 2) {
  if (!context.on_host()) return context.ForEach(count, RunBody<Body>{body}, cost);
  ParallelFor(count, cost, [&](int64_t begin, int64_t end) {
    const Body own = body;  // a copy, which stores cannot alias
    for (int64_t row = begin / own.width; row * own.width < end; ++row) {
      own.Run(row, std::max<int64_t>(0, begin - row * own.width),
              std::min(own.width, end - row * own.width));
    }
  });
}

}  // namespace oarlock
