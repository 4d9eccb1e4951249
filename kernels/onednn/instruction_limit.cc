// ONEDNN_MAX_CPU_ISA holds Highway's kernels to that instruction set too, so that one setting shows
// how an older processor would run.
#include <hwy/targets.h>

#include <cstdlib>
#include <dnnl.hpp>

namespace oarlock {
namespace {

[[gnu::constructor]] void LimitHighway() {
  if (std::getenv("ONEDNN_MAX_CPU_ISA") == nullptr) return;
  const auto allowed = static_cast<unsigned>(dnnl_get_effective_cpu_isa());
  const auto lacks = [&](unsigned set) { return (allowed & set) != set; };
  // Better targets have lower bits.
  if (lacks(dnnl_cpu_isa_avx512_core))
    hwy::DisableTargets((lacks(dnnl_cpu_isa_avx2) ? HWY_SSE4 : HWY_AVX2) - 1);
}

}  // namespace
}  // namespace oarlock
