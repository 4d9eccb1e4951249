#include "kernels/math/order.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "kernels/math/order_bodies.h"
#include "kernels/simd/fold.h"

namespace oarlock {
namespace {

constexpr int64_t kFew = 16;

// For k up to kFew, by insertion. Most values cost one comparison with the last that is kept.
template <class T, bool kDescending>
void OrderFew(const T* x, AxisView view, int64_t k, int64_t* positions, int64_t begin,
              int64_t end) {
  std::array<Ranked, kFew + 1> best{};
  for (int64_t line = begin; line < end; ++line) {
    const T* values = x + InLine(line, 0, view.size, view.inner);
    T bar = 0;
    for (int64_t j = 0; j < view.size; ++j) {
      const T value = values[j * view.inner];
      if (j >= k && (kDescending ? value <= bar : value >= bar)) [[likely]] {
        continue;
      }
      const Ranked next{OrderKey(value, kDescending, kDescending), j};
      int64_t at = std::min(j, k);
      for (; at > 0 && next.key < best[at - 1].key; --at) best[at] = best[at - 1];
      best[at] = next;
      bar = values[best[std::min(j, k - 1)].position * view.inner];
    }
    for (int64_t j = 0; j < k; ++j) positions[InLine(line, j, k, view.inner)] = best[j].position;
  }
}

// Keeps at most 2k candidates, so that for a small k most values cost one comparison.
template <class T>
void OrderLines(const T* x, AxisView view, int64_t k, bool descending, int64_t* positions,
                int64_t begin, int64_t end) {
  std::vector<Ranked> best;
  best.reserve(std::min(view.size, 2 * k));
  for (int64_t line = begin; line < end; ++line) {
    const T* values = x + InLine(line, 0, view.size, view.inner);
    const auto keep_first = [&] {
      std::nth_element(best.begin(), best.begin() + k - 1, best.end());
      best.resize(k);
      return best.back();
    };
    best.clear();
    Ranked bar{INT64_MAX, INT64_MAX};
    for (int64_t j = 0; j < view.size; ++j) {
      const Ranked next{OrderKey(values[j * view.inner], descending, descending), j};
      if (bar < next) continue;
      best.push_back(next);
      if (std::ssize(best) == 2 * k) bar = keep_first();
    }
    if (std::ssize(best) > k) keep_first();
    std::sort(best.begin(), best.end());
    for (int64_t j = 0; j < k; ++j) positions[InLine(line, j, k, view.inner)] = best[j].position;
  }
}

// By their upper halves, stably, a byte at a time.
void SortWords(std::vector<uint64_t>& words, std::vector<uint64_t>& spare) {
  if (words.size() < 48) return std::sort(words.begin(), words.end());
  for (int shift = 32; shift < 64; shift += 8) {
    std::array<uint32_t, 256> next{};
    for (const uint64_t word : words) ++next[word >> shift & 255];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (const uint64_t word : words) spare[next[word >> shift & 255]++] = word;
    words.swap(spare);
  }
}

// A float's key and its position fit one word.
void SortLines(const float* x, AxisView view, int64_t k, bool descending, int64_t* positions,
               int64_t begin, int64_t end) {
  std::vector<uint64_t> words(view.size);
  std::vector<uint64_t> spare(view.size);
  for (int64_t line = begin; line < end; ++line) {
    const float* values = x + InLine(line, 0, view.size, view.inner);
    for (int64_t j = 0; j < view.size; ++j) {
      const float value = values[j * view.inner] + 0.0F;  // -0 becomes 0
      const auto bits = BitCast<int32_t>(value);
      const int32_t key = std::isnan(value) ? INT32_MAX : bits ^ (bits >> 31 & INT32_MAX);
      words[j] = static_cast<uint64_t>((descending ? ~key : key) ^ INT32_MIN) << 32 | j;
    }
    SortWords(words, spare);
    for (int64_t j = 0; j < k; ++j)
      positions[InLine(line, j, k, view.inner)] = static_cast<uint32_t>(words[j]);
  }
}

template <class T>
void OrderOnHost(const T* x, AxisView view, int64_t k, bool descending, int64_t* positions,
                 int64_t begin, int64_t end) {
  if (k <= kFew)
    return (descending ? OrderFew<T, true> : OrderFew<T, false>)(x, view, k, positions, begin, end);
  if constexpr (std::is_same_v<T, float>) {
    if (view.size <= std::min<int64_t>(32 * k, UINT32_MAX))
      return SortLines(x, view, k, descending, positions, begin, end);
  }
  OrderLines(x, view, k, descending, positions, begin, end);
}

// Vectors find the value, and then a search finds its place.
void FindExtremesOfRows(const float* x, int64_t rows, int64_t size, bool largest,
                        int64_t* positions) {
  ParallelFor(rows, size, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const std::span values(x + row * size, size);
      float best = 0;
      simd::FoldRows(largest ? Fold::kMax : Fold::kMin, values[0], values.data(), 1, size, &best);
      const auto found = std::isnan(best)
                             ? std::ranges::find_if(values, [](float v) { return std::isnan(v); })
                             : std::ranges::find(values, best);
      positions[row] = found - values.begin();
    }
  });
}

}  // namespace

template <class T>
void FirstInOrder(Context& context, const T* x, AxisView view, int64_t k, bool descending,
                  int64_t* positions) {
  const int64_t lines = view.outer * view.inner;
  if (lines == 0 || k == 0) return;
  if (k == 1 && descending) return FindExtremes(context, x, view, true, positions);
  if (k == 1)
    return context.Reduce(lines, view.size, FindFirstRanked<T>{view, x, positions, false, false});
  if (context.on_host()) {
    return ParallelFor(lines, 4 * view.size + 32 * k, [&](int64_t begin, int64_t end) {
      OrderOnHost(x, view, k, descending, positions, begin, end);
    });
  }
  const int64_t count = lines * view.size;
  auto* keys = context.Scratch<int64_t>(count);
  auto* items = context.Scratch<int64_t>(count);
  context.ForEach(count, ListOrderKeys<T>{view.size, view.inner, x, keys, items, descending});
  context.SortPairs(keys, items, count);
  if (lines > 1) {
    context.ForEach(count, ListLinesOfItems{view.size, items, keys});
    context.SortPairs(keys, items, count);
  }
  context.ForEach(lines * k, TakeFirstItems{k, view, items, positions});
}

template <class T>
void FirstInLine(const T* x, int64_t size, int64_t k, int64_t* positions) {
  if (k > 0) OrderOnHost(x, {1, size, 1}, k, true, positions, 0, 1);
}

template <class T>
void FindExtremes(Context& context, const T* x, AxisView view, bool largest, int64_t* positions) {
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host() && view.inner == 1)
      return FindExtremesOfRows(x, view.outer, view.size, largest, positions);
  }
  context.Reduce(view.outer * view.inner, view.size,
                 FindFirstRanked<T>{view, x, positions, largest, true});
}

#define OARLOCK_INSTANTIATE(T)                                                       \
  template void FirstInOrder(Context&, const T*, AxisView, int64_t, bool, int64_t*); \
  template void FirstInLine(const T*, int64_t, int64_t, int64_t*);                   \
  template void FindExtremes(Context&, const T*, AxisView, bool, int64_t*)
OARLOCK_INSTANTIATE(float);
OARLOCK_INSTANTIATE(double);
OARLOCK_INSTANTIATE(int32_t);
OARLOCK_INSTANTIATE(int64_t);

}  // namespace oarlock
