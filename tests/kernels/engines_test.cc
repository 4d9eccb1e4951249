// The host engines on random shapes, large enough to be cut into blocks and shared between threads,
// against plain loops.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/math/binary.h"
#include "kernels/math/fold.h"
#include "kernels/math/order.h"
#include "kernels/tensor/join.h"
#include "kernels/tensor/transpose.h"

namespace oarlock {
namespace {

class Engines : public testing::Test {
 protected:
  Dims RandomDims() {
    constexpr int64_t kSizes[] = {1, 2, 3, 5, 16, 37, 130, 600, 4500};
    Dims dims;
    for (uint64_t axis = 0, rank = 1 + random_() % 4; axis < rank; ++axis) {
      const int64_t size = kSizes[random_() % std::size(kSizes)];
      dims.push_back(dims.numel() * size <= 150000 ? size : 1);
    }
    return dims;
  }
  Dims WithSomeOnes(Dims dims) {
    for (int64_t& size : dims) size = random_() % 2 == 0 ? size : 1;
    return dims;
  }
  // Small integers, so that sums are exact in any order.
  std::vector<float> Values(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random_() % 17) - 8;
    return values;
  }
  static int64_t Offset(int64_t index, const Dims& dims, const Dims& steps) {
    int64_t offset = 0;
    for (int axis = dims.rank() - 1; axis >= 0; index /= dims[axis--])
      offset += index % dims[axis] * steps[axis];
    return offset;
  }

  static constexpr int kTrials = 60;
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed)
  ThreadBudget threads_{3};
  Context context_;
};

TEST_F(Engines, Broadcast) {
  for (int trial = 0; trial < kTrials; ++trial) {
    const Dims dims = RandomDims();
    const Dims x_dims = trial % 2 == 0 ? dims : WithSomeOnes(dims);
    const Dims y_dims = WithSomeOnes(dims);
    const Dims x_steps = RepeatingStrides(x_dims);
    const Dims y_steps = RepeatingStrides(y_dims);
    const std::vector<float> x = Values(x_dims.numel());
    const std::vector<float> y = Values(y_dims.numel());
    std::vector<float> got(dims.numel());
    std::vector<float> want = got;
    for (int64_t i = 0; i < std::ssize(want); ++i)
      want[i] = x[Offset(i, dims, x_steps)] - y[Offset(i, dims, y_steps)];
    ApplyBinary(context_, Binary::kSub, Walk::Broadcast(dims, x_dims, y_dims), x.data(), y.data(),
                got.data());
    ASSERT_EQ(got, want) << Cat(dims, x_dims, y_dims);
  }
}

TEST_F(Engines, Fold) {
  for (int trial = 0; trial < 2 * kTrials; ++trial) {
    const Dims dims = RandomDims();
    const Dims kept = WithSomeOnes(dims);
    const Dims steps = RepeatingStrides(kept);
    const Fold fold = std::array{Fold::kSum, Fold::kSumOfSquares, Fold::kMax}[trial % 3];
    const std::vector<float> x = Values(dims.numel());
    std::vector<float> got(kept.numel());
    std::vector<float> want(kept.numel(), fold == Fold::kMax ? -INFINITY : 0);
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      float& total = want[Offset(i, dims, steps)];
      total = fold == Fold::kMax ? std::max(total, x[i])
                                 : total + (fold == Fold::kSum ? x[i] : x[i] * x[i]);
    }
    FoldTo(context_, fold, x.data(), dims, kept, got.data());
    ASSERT_EQ(got, want) << Cat(dims, kept);
  }
}

TEST_F(Engines, LongSumsAreAccurateAndNaNIsKept) {
  std::vector<float> x(4000000, 0.1F);
  float totals[2];
  FoldAll(context_, Fold::kSum, x.data(), std::ssize(x), totals);
  EXPECT_NEAR(totals[0], 400000, 1);
  SumRows(context_, x.data(), std::ssize(x) / 2, 2, totals);
  EXPECT_NEAR(totals[1], 200000, 1);
  x[12345] = NAN;
  FoldAll(context_, Fold::kMax, x.data(), std::ssize(x), totals);
  EXPECT_TRUE(std::isnan(totals[0]));
}

TEST_F(Engines, Transpose) {
  for (int trial = 0; trial < kTrials; ++trial) {
    const Dims dims = RandomDims();
    Dims order = dims;
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    const Dims box = Permuted(dims, order);
    const Dims steps = Permuted(dims.Strides(), order);
    const std::vector<float> x = Values(dims.numel());
    std::vector<float> got(x.size());
    std::vector<float> want = got;
    for (int64_t i = 0; i < std::ssize(x); ++i) want[i] = x[Offset(i, box, steps)];
    Transpose(context_, sizeof(float), dims, order, x.data(), got.data());
    ASSERT_EQ(got, want) << Cat(dims, order);
  }
}

TEST_F(Engines, SplitAndJoin) {
  for (const auto& [rows, last] : {std::pair(700, 33), std::pair(2, 300000)}) {
    std::vector<std::vector<float>> parts;
    std::vector<ColumnPiece> pieces;
    int64_t width = 0;
    for (int64_t size : {1, 2, 3, 0, 7, 9, 16, last}) {
      pieces.push_back({parts.emplace_back(rows * size).data(), size, size});
      width += size;
    }
    std::vector<float> whole = Values(rows * width);
    MoveColumns(context_, Joining::kSplit, sizeof(float), rows, pieces, whole.data());
    EXPECT_EQ(parts[2][3], whole[width + 3]);
    std::vector<float> again(whole.size());
    MoveColumns(context_, Joining::kJoin, sizeof(float), rows, pieces, again.data());
    EXPECT_EQ(again, whole);
  }
}

TEST_F(Engines, FirstInOrderIsAStableSort) {
  const std::vector<float> x = Values(500);
  std::vector<int64_t> order(x.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return x[i]; });
  for (int64_t k : {1, 2, 40, 250, 499, 500}) {
    std::vector<int64_t> got(k);
    FirstInOrder(context_, x.data(), {1, 500, 1}, k, true, got.data());
    EXPECT_EQ(got, std::vector(order.begin(), order.begin() + k));
  }
}

}  // namespace
}  // namespace oarlock
