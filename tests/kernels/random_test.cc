#include "kernels/math/random.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/math/activation.h"
#include "kernels/math/dropout.h"

namespace oarlock {
namespace {

constexpr int64_t kCount = 200000;
// Kolmogorov and Smirnov's bound for this many draws, at a level of 0.001.
const double kBound = 1.95 / std::sqrt(kCount);

double LargestGap(std::vector<float> draws, FunctionRef<double(double)> share_below) {
  std::ranges::sort(draws);
  double gap = 0;
  for (int64_t i = 0; i < kCount; ++i)
    gap = std::max(gap, std::abs(share_below(draws[i]) - static_cast<double>(i) / kCount));
  return gap;
}

TEST(RandomDraws, AreUniform) {
  std::vector<float> draws(kCount);
  Context().ForEach(kCount, DrawUniform<float>{{1, 2}, -1, 3, draws.data()});
  EXPECT_LT(LargestGap(draws, [](double x) { return (x + 1) / 4; }), kBound);
}

TEST(RandomDraws, AreNormalWithinTheirReach) {
  for (double reach : {1.0, std::erf(std::sqrt(2.0))}) {
    Context context;
    std::vector<float> draws(kCount);
    context.ForEach(kCount, DrawSigned<float>{{1, 2}, static_cast<float>(reach), draws.data()});
    Activate(context, {Activation::kNormalQuantile, 5, 2}, draws.data(), draws.data(), kCount);
    EXPECT_LT(LargestGap(draws,
                         [&](double x) {
                           return 0.5 + std::erf((x - 5) / 2 / std::sqrt(2.0)) / reach / 2;
                         }),
              kBound);
  }
}

TEST(RandomDraws, QuantileInvertsErfInTheTails) {
  for (double x : {0.3, 0.99, 0.9999, 1 - 0x1p-24}) {
    Context context;
    double z = 0;
    Activate(context, {Activation::kNormalQuantile, 0, 1}, &x, &z, 1);
    EXPECT_NEAR(std::erfc(z / std::sqrt(2.0)) / (1 - x), 1, 1e-4);
  }
}

TEST(RandomDraws, MasksKeepTheirShareAndDifferByKey) {
  std::vector<uint8_t> first(kCount);
  std::vector<uint8_t> second(kCount);
  Context().ForEach(kCount, DrawKeepMask{{1, 2}, 1U << 30, first.data()});
  Context().ForEach(kCount, DrawKeepMask{{1, 3}, 1U << 30, second.data()});
  double both = 0;
  for (int64_t i = 0; i < kCount; ++i) both += first[i] & second[i];
  EXPECT_NEAR(static_cast<double>(std::ranges::count(first, 1)) / kCount, 0.75, kBound);
  EXPECT_NEAR(both / kCount, 0.75 * 0.75, kBound);
}

}  // namespace
}  // namespace oarlock
