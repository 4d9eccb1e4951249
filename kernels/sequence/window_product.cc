#include "kernels/sequence/window_product.h"

#include <atomic>

#include "kernels/math/fold.h"
#include "kernels/math/gemm.h"
#include "kernels/simd/window_product.h"
#include "kernels/tensor/transpose.h"

namespace oarlock {
namespace {

constexpr int64_t kTileRows = 256;
// With more than one value in this many, the dense products are used.
constexpr int64_t kSparseShare = 12;

// Calls work(part, first row, end row) for `parts` nearly equal shares of the rows.
void ShareRows(int64_t rows, int64_t parts, FunctionRef<void(int64_t, int64_t, int64_t)> work) {
  ParallelTasks(parts,
                [&](int64_t part) { work(part, rows * part / parts, rows * (part + 1) / parts); });
}

int64_t Parts(const WindowProduct& p) { return std::clamp<int64_t>(p.rows() / 64, 1, Threads()); }

}  // namespace

void MultiplyWindows(Context& context, const WindowProduct& p, float* out) {
  const int64_t k = p.window();
  const int64_t tile = std::min(kTileRows, p.rows());
  auto* tiles = context.Scratch<float>(Parts(p) * tile * k);
  ShareRows(p.rows(), Parts(p), [&](int64_t part, int64_t begin, int64_t end) {
    float* windows = tiles + part * tile * k;
    int64_t sequence = 0;
    for (int64_t first = begin; first < end; first += tile) {
      const int64_t count = std::min(tile, end - first);
      for (int64_t i = 0; i < count; ++i) {
        while (p.offsets[sequence + 1] <= first + i) ++sequence;
        const WindowProduct::Run run = p.RunOf(sequence, first + i);
        if (run.count < k) std::fill_n(windows + i * k, k, 0.0F);
        std::copy_n(p.x + run.from, run.count, windows + i * k + run.skipped);
      }
      Gemm(context, count, p.outputs, k, Matrix(windows, k), p.filter, out + first * p.outputs);
    }
  });
}

bool TrySparseWindowGrads(Context& context, const WindowProduct& p, const float* dout, float* dx,
                          float* dfilter) {
  const int64_t parts = Parts(p);
  std::atomic<int64_t> nonzero = 0;
  ShareRows(p.rows() * p.outputs, parts, [&](int64_t, int64_t begin, int64_t end) {
    nonzero += CountNonZero(dout + begin, end - begin);
  });
  if (nonzero * kSparseShare >= p.rows() * p.outputs) return false;

  // The filter and its gradients are held with a row for each output.
  const int64_t size = p.window() * p.outputs;
  auto* filter = context.Scratch<float>(size);
  auto* sums = context.Scratch<float>(parts * size);
  if (dx != nullptr)
    Transpose(context, sizeof(float), {p.window(), p.outputs}, {1, 0}, p.filter.data, filter);
  ShareRows(p.rows(), parts, [&](int64_t part, int64_t begin, int64_t end) {
    const auto sequence_from = [&](int64_t row) {
      return std::ranges::lower_bound(p.offsets, row) - p.offsets.begin();
    };
    if (dfilter != nullptr) std::fill_n(sums + part * size, size, 0.0F);
    AddWindowGrads(p, sequence_from(begin), sequence_from(end), dout, filter, dx,
                   dfilter != nullptr ? sums + part * size : nullptr);
  });
  if (dfilter == nullptr) return true;
  SumRows<float>(context, sums, parts, size, filter);
  Transpose(context, sizeof(float), {p.outputs, p.window()}, {1, 0}, filter, dfilter);
  return true;
}

}  // namespace oarlock
