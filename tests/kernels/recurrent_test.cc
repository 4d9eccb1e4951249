#include "kernels/sequence/recurrent.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "framework/tensor/lod.h"

namespace oarlock {
namespace {

// The hidden states, then the gradients of the input and the weight, on a batch large enough to
// share.
template <class T>
std::vector<double> RunLayer(CellKind kind, int threads, int64_t size,
                             const std::vector<int64_t>& lengths) {
  const ThreadBudget budget(threads);
  std::mt19937 random(11);
  const auto draw = [&](int64_t count) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(static_cast<int>(random() % 64) - 32) / 128;
    return values;
  };

  const int64_t width = BlocksOf(kind) * size;

  const Offsets offsets = OffsetsFromLengths(lengths);
  const int64_t rows = offsets.back();
  const std::vector<T> x = draw(rows * width);
  std::vector<T> weight = draw(size * width);
  for (T& value : weight) value /= size > 100 ? 4 : 1;
  const std::vector<T> dhidden = draw(rows * size);
  std::vector<T> saved(rows * 6 * size);
  std::vector<T> results(rows * size + x.size() + weight.size());
  const Recurrence<T> layer{.kind = kind,
                            .size = size,
                            .x = x.data(),
                            .weight = weight.data(),
                            .hidden = results.data(),
                            .cell = saved.data(),
                            .gates = &saved[2 * rows * size],
                            .inner = &saved[rows * size]};
  const Sweep sweep(offsets, lengths, 1, rows, true);
  Context context;
  Recur(context, sweep, layer);
  RecurBackward<T>(context, sweep, layer,
                   {.hidden = dhidden.data(),
                    .x = &results[rows * size],
                    .weight = &results[rows * (size + width)]});
  return {results.begin(), results.end()};
}

TEST(Recurrent, VectorsOnManyThreadsMatchThePortableBodyOnOne) {
  for (const CellKind kind :
       {CellKind::kPlain, CellKind::kLstm, CellKind::kGruGates, CellKind::kGruResetAfter}) {
    // Two threads share the products of a single sequence.
    for (const auto& [size, lengths] :
         {std::pair<int64_t, std::vector<int64_t>>{40, {0, 9, 70, 1, 0, 33, 33, 18, 52, 4, 0}},
          {130, {21}}}) {
      const std::vector<double> wanted = RunLayer<double>(kind, 1, size, lengths);
      for (const int threads : {1, 3, 2})
        EXPECT_THAT(RunLayer<float>(kind, threads, size, lengths),
                    testing::Pointwise(testing::DoubleNear(2e-5), wanted));
    }
  }
}

}  // namespace
}  // namespace oarlock
