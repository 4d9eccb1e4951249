// Kernels that only move data know elements by their size: 1, 2, 4 or 8 bytes.
#pragma once

#include <cstdint>

namespace oarlock {

// Calls visit(T{}) with an unsigned type of that size.
template <class Visitor>
void VisitSize(int64_t bytes, const Visitor& visit) {
  switch (bytes) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

}  // namespace oarlock
