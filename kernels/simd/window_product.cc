#include "kernels/simd/window_product.h"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/window_product.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

int64_t NonZeros(const float* values, int64_t count) {
  int64_t total = 0;
  for (const Chunk at : Chunks{count})
    total += static_cast<int64_t>(hn::CountTrue(Floats(), (at.Load(values) != 0).raw));
  return total;
}

HWY_INLINE void AddScaled(Lanes scale, const float* from, float* to, int64_t count) {
  const int64_t whole = count / kLanes * kLanes;
  const auto add = [&](Chunk at) HWY_ATTR { at.Store(to, at.Load(to) + scale * at.Load(from)); };
  for (int64_t i = 0; i < whole; i += kLanes) add({i, kLanes});
  if (whole < count) add({whole, count - whole});
}

void WindowGrads(const WindowProduct& product, int64_t begin, int64_t end, const float* dout,
                 const float* filter, float* dx, float* dfilter) {
  const WindowProduct p = product;
  for (int64_t sequence = begin; sequence < end; ++sequence) {
    if (dx != nullptr)
      std::fill(dx + p.offsets[sequence] * p.width, dx + p.offsets[sequence + 1] * p.width, 0.0F);
    for (int64_t row = p.offsets[sequence]; row < p.offsets[sequence + 1]; ++row) {
      const WindowProduct::Run run = p.RunOf(sequence, row);
      const float* grads = dout + row * p.outputs;
      for (const Chunk at : Chunks{p.outputs}) {
        for (uint64_t bits = hn::BitsFromMask(Floats(), (at.Load(grads) != 0).raw); bits != 0;
             bits &= bits - 1) {
          const int64_t output = at.index + std::countr_zero(bits);
          const int64_t weights = output * p.window() + run.skipped;
          if (dx != nullptr) AddScaled(grads[output], filter + weights, dx + run.from, run.count);
          if (dfilter != nullptr)
            AddScaled(grads[output], p.x + run.from, dfilter + weights, run.count);
        }
      }
    }
  }
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(NonZeros);
int64_t CountNonZero(const float* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(NonZeros)(values, count);
}

HWY_EXPORT(WindowGrads);
void AddWindowGrads(const WindowProduct& product, int64_t begin, int64_t end, const float* dout,
                    const float* filter, float* dx, float* dfilter) {
  HWY_DYNAMIC_DISPATCH(WindowGrads)(product, begin, end, dout, filter, dx, dfilter);
}

}  // namespace oarlock
#endif
