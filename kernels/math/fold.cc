#include "kernels/math/fold.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "kernels/math/fold_bodies.h"
#include "kernels/simd/fold.h"
#include "kernels/tensor/fill.h"

namespace oarlock {
namespace {

constexpr int64_t kRowBlock = 2048;
constexpr int64_t kColumnBlock = 128;
constexpr int64_t kColumnsInTask = 512;
constexpr int64_t kWarp = 32;
constexpr int64_t kThreadsOfDevice = 32768;

template <class T>
T IdentityOf(Fold fold) {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::has_infinity) {
    if (fold >= Fold::kMax) return fold == Fold::kMin ? Limits::infinity() : -Limits::infinity();
  }
  if (fold >= Fold::kMax) return fold == Fold::kMin ? Limits::max() : Limits::lowest();
  return static_cast<T>(fold == Fold::kProduct);
}

// What folds the partial results of `fold`.
Fold Onward(Fold fold) { return fold < Fold::kProduct ? Fold::kSum : fold; }

template <class T>
void FoldOnHost(const FoldBlocks<T>& body) {
  const auto [outer, size, inner] = body.view;
  const int64_t length = std::min(size, body.block);
  if constexpr (!std::is_same_v<T, float>) {
    ParallelFor(outer * body.blocks * inner, 2 * length, [&](int64_t begin, int64_t end) {
      for (int64_t output = begin; output < end; ++output) {
        const T* first = body.First(output);
        if constexpr (std::is_same_v<T, bool>) {
          if (inner == 1) {
            // One value that is not the identity settles it.
            const bool settled = std::memchr(first, !body.identity, body.Length(output)) != nullptr;
            body.out[output] = settled != body.identity;
            continue;
          }
        }
        T total = body.identity;
        for (int64_t j = 0, n = body.Length(output); j < n; ++j) {
          total = body.Combine(total, body.Term(first[j * inner]));
        }
        body.out[output] = total;
      }
    });
  } else if (inner == 1) {
    ParallelFor(outer * body.blocks, length, [&](int64_t begin, int64_t end) {
      const int64_t rows = body.blocks == 1 ? end - begin : 1;
      for (int64_t i = begin; i < end; i += rows) {
        simd::FoldRows(body.fold, body.identity, body.First(i), rows, body.Length(i), body.out + i);
      }
    });
  } else {
    const int64_t tasks = (inner + kColumnsInTask - 1) / kColumnsInTask;
    ParallelFor(
        outer * body.blocks * tasks, length * inner / tasks, [&](int64_t begin, int64_t end) {
          for (int64_t task = begin; task < end; ++task) {
            const int64_t column = task % tasks * kColumnsInTask;
            const int64_t i = task / tasks * inner + column;
            simd::FoldColumns(body.fold, body.identity, body.First(i), body.Length(i),
                              std::min(kColumnsInTask, inner - column), inner, body.out + i);
          }
        });
  }
}

}  // namespace

template <class T>
void FoldAxis(Context& context, Fold fold, const T* x, AxisView view, T* out) {
  const int64_t outputs = view.outer * view.inner;
  if (outputs == 0 || view.size == 0) return Fill(context, out, outputs, IdentityOf<T>(fold));
  const int64_t block = view.inner == 1 ? kRowBlock : kColumnBlock;
  const int64_t blocks = (view.size + block - 1) / block;
  T* partial = blocks == 1 ? out : context.Scratch<T>(outputs * blocks);
  const FoldBlocks<T> body{fold, view, block, blocks, x, partial, IdentityOf<T>(fold)};
  if (context.on_host()) {
    FoldOnHost(body);
  } else {
    // With enough columns, one thread for each reads neighbouring addresses.
    const bool by_column = view.inner >= kWarp && outputs * blocks >= kThreadsOfDevice;
    context.Reduce(outputs * blocks, by_column ? 1 : std::min(block, view.size), body);
  }
  if (blocks > 1)
    FoldAxis<T>(context, Onward(fold), partial, {view.outer, blocks, view.inner}, out);
}

template <class T>
void FoldTo(Context& context, Fold fold, const T* x, const Dims& dims, const Dims& kept, T* out) {
  // One pass for each run of folded axes, from the last.
  int last = dims.rank();
  while (last > 0 && dims[last - 1] == kept[last - 1]) --last;
  if (last == 0 && Onward(fold) == fold) return context.Copy(out, x, dims.numel());
  int first = last;
  while (first > 0 && kept[first - 1] == 1) --first;
  Dims rest = dims;
  std::fill(rest.begin() + first, rest.begin() + last, 1);
  const bool done = rest == kept;
  T* partial = done ? out : context.Scratch<T>(rest.numel());
  FoldAxis(context, fold, x,
           {dims.Product(0, first), dims.Product(first, last), dims.Product(last, dims.rank())},
           partial);
  if (!done) FoldTo<T>(context, Onward(fold), partial, rest, kept, out);
}

#define OARLOCK_INSTANTIATE(T)                                                       \
  template void FoldAxis(Context&, Fold, const T*, AxisView, std::add_pointer_t<T>); \
  template void FoldTo(Context&, Fold, const T*, const Dims&, const Dims&, std::add_pointer_t<T>)
OARLOCK_INSTANTIATE(float);
OARLOCK_INSTANTIATE(double);
OARLOCK_INSTANTIATE(int32_t);
OARLOCK_INSTANTIATE(int64_t);
OARLOCK_INSTANTIATE(bool);

}  // namespace oarlock
