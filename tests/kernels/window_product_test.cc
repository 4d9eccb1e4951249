#include "kernels/sequence/window_product.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace oarlock {
namespace {

// Small integers, so that every sum is exact in any order.
TEST(WindowProduct, MatchesTheDefinition) {
  std::mt19937 random(5);
  const auto draw = [&](int64_t count, unsigned one_in) {
    std::vector<float> values(count);
    for (float& value : values)
      value = random() % one_in == 0 ? static_cast<float>(random() % 7) - 3 : 0;
    return values;
  };
  const std::vector<int64_t> offsets{0, 0, 1, 330, 330, 332, 600, 600};
  constexpr int64_t kRows = 600;
  constexpr int64_t kWidth = 7;
  constexpr int64_t kLength = 3;
  constexpr int64_t kOutputs = 19;
  const std::vector<float> x = draw(kRows * kWidth, 1);
  const std::vector<float> filter = draw(kLength * kWidth * kOutputs, 1);
  const std::vector<float> dout = draw(kRows * kOutputs, 20);
  for (const int64_t start : {-4, -1, 0, 2}) {
    std::vector<float> out(dout.size());
    std::vector<float> dx(x.size());
    std::vector<float> dfilter(filter.size());
    for (int64_t row = 0; row < kRows; ++row) {
      const auto end = std::ranges::upper_bound(offsets, row);
      for (int64_t i = 0; i < std::ssize(filter); ++i) {
        const int64_t from = (row + start) * kWidth + i / kOutputs;
        const int64_t to = row * kOutputs + i % kOutputs;
        if (from < end[-1] * kWidth || from >= *end * kWidth) continue;
        out[to] += x[from] * filter[i];
        dx[from] += dout[to] * filter[i];
        dfilter[i] += dout[to] * x[from];
      }
    }
    for (const int threads : {1, 3}) {
      const ThreadBudget budget(threads);
      Context context;
      const WindowProduct product{
          offsets, start, kLength, kWidth, kOutputs, x.data(), {filter.data(), kOutputs}};
      std::vector<float> got_out(out.size(), 99);
      std::vector<float> got_dx(dx.size(), 99);
      std::vector<float> got_dfilter(dfilter.size(), 99);
      MultiplyWindows(context, product, got_out.data());
      ASSERT_TRUE(
          TrySparseWindowGrads(context, product, dout.data(), got_dx.data(), got_dfilter.data()));
      EXPECT_EQ(got_out, out);
      EXPECT_EQ(got_dx, dx);
      EXPECT_EQ(got_dfilter, dfilter);
      EXPECT_FALSE(TrySparseWindowGrads(context, product, draw(kRows * kOutputs, 1).data(), nullptr,
                                        nullptr));
    }
  }
}

}  // namespace
}  // namespace oarlock
