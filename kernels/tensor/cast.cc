#include "kernels/tensor/cast.h"

namespace oarlock {
namespace {

template <class From, class To>
void CastRange(const void* from, void* to, int64_t begin, int64_t end) {
#pragma omp simd
  for (int64_t i = begin; i < end; ++i) {
    static_cast<To*>(to)[i] = Converted<To>(static_cast<const From*>(from)[i]);
  }
}

}  // namespace

void Cast(Context& context, DataType from_type, const void* from, DataType to_type, void* to,
          int64_t n) {
  if (from_type == to_type) return context.CopyBytes(to, from, n * SizeOf(to_type));
  if (!context.on_host()) return context.ForEach(n, CastBody{from_type, to_type, from, to});
  const auto cast = VisitType(from_type, [&]<class From>(From) {
    return VisitType(to_type, []<class To>(To) { return &CastRange<From, To>; });
  });
  ParallelFor(n, 1, [&](int64_t begin, int64_t end) { cast(from, to, begin, end); });
}

}  // namespace oarlock
