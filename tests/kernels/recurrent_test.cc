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
std::vector<double> RunLayer(CellKind kind, int threads) {
  const ThreadBudget budget(threads);
  std::mt19937 random(11);
  const auto draw = [&](int64_t count) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(static_cast<int>(random() % 64) - 32) / 128;
    return values;
  };
  constexpr int64_t kSize = 40;
  const int64_t width = BlocksOf(kind) * kSize;
  const std::vector<int64_t> lengths{0, 9, 70, 1, 0, 33, 33, 18, 52, 4, 0};
  const Offsets offsets = OffsetsFromLengths(lengths);
  const int64_t rows = offsets.back();
  const std::vector<T> x = draw(rows * width);
  const std::vector<T> weight = draw(kSize * width);
  const std::vector<T> dhidden = draw(rows * kSize);
  std::vector<T> saved(rows * 6 * kSize);
  std::vector<T> results(rows * kSize + x.size() + weight.size());
  const Recurrence<T> layer{.kind = kind,
                            .size = kSize,
                            .x = x.data(),
                            .weight = weight.data(),
                            .hidden = results.data(),
                            .cell = saved.data(),
                            .gates = &saved[2 * rows * kSize],
                            .inner = &saved[rows * kSize]};
  const Sweep sweep(offsets, lengths, 1, rows, true);
  Context context;
  Recur(context, sweep, layer);
  RecurBackward<T>(context, sweep, layer,
                   {.hidden = dhidden.data(),
                    .x = &results[rows * kSize],
                    .weight = &results[rows * (kSize + width)]});
  return {results.begin(), results.end()};
}

TEST(Recurrent, VectorsOnManyThreadsMatchThePortableBodyOnOne) {
  for (const CellKind kind :
       {CellKind::kPlain, CellKind::kLstm, CellKind::kGruGates, CellKind::kGruResetAfter}) {
    const std::vector<double> wanted = RunLayer<double>(kind, 1);
    for (const int threads : {1, 3})
      EXPECT_THAT(RunLayer<float>(kind, threads),
                  testing::Pointwise(testing::DoubleNear(2e-5), wanted));
  }
}

}  // namespace
}  // namespace oarlock
