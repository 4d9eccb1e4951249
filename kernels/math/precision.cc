#include "kernels/math/precision.h"

#include <dnnl.hpp>

namespace oarlock {

bool HasBFloat16() {
  // Each instruction set holds the bits of those that it extends.
  constexpr auto kNeeded = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & kNeeded) == kNeeded;
}

}  // namespace oarlock
