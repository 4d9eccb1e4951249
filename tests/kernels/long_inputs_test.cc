// Kernels that change their method on long inputs, against plain restatements.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "kernels/loss/ctc.h"
#include "kernels/math/order.h"
#include "kernels/metric/edits.h"

namespace oarlock {
namespace {

TEST(LongInputs, EditsAgreeWithTheFullTable) {
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<int64_t> from(random() % 150);
    std::vector<int64_t> to(random() % 200);
    for (auto* tokens : {&from, &to}) {
      for (int64_t& token : *tokens) token = static_cast<int64_t>(random() % (2 + trial)) - 1;
    }
    std::vector<int64_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const int64_t token : from) {
      const std::vector<int64_t> above = row;
      ++row[0];
      for (size_t j = 1; j < row.size(); ++j) {
        row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (token != to[j - 1])});
      }
    }
    EXPECT_EQ(CountEdits(from, to), row.back()) << "trial " << trial;
  }
}

TEST(LongInputs, CtcTakesLossesOfAnySize) {
  // Of the three paths that give one label in two steps, two hold it once.
  for (const double surprise : {50.0, 900.0, 50000.0}) {
    const std::vector<double> logs{0, -surprise, 0, -surprise};
    const std::vector<double> chances{1, std::exp(-surprise), 1, std::exp(-surprise)};
    const std::vector<int64_t> labels{1};
    std::vector<double> grad(4);
    EXPECT_NEAR(CtcLoss<double>({labels, 0, 2, 2, 2, logs.data(), chances.data(), grad.data()}),
                surprise - std::log(2), 1e-9);
    EXPECT_NEAR(grad[0], 0.5, 1e-9);
    EXPECT_NEAR(grad[3], -0.5, 1e-9);
  }
}

TEST(LongInputs, OrderIsStableWithNaNLargest) {
  std::vector<float> x{NAN, -0.0F, 0.0F, INFINITY, -INFINITY, -NAN};
  for (int i = 0; i < 300; ++i) x.push_back(static_cast<float>(i * 37 % 101 - 50) / 7);
  const auto less = [&](int64_t a, int64_t b) {
    return !std::isnan(x[a]) && (std::isnan(x[b]) || x[a] < x[b]);
  };
  Context context;
  for (const bool descending : {false, true}) {
    std::vector<int64_t> wanted(x.size());
    std::iota(wanted.begin(), wanted.end(), 0);
    std::ranges::stable_sort(
        wanted, [&](int64_t a, int64_t b) { return descending ? less(b, a) : less(a, b); });
    for (const int64_t k : {int64_t{5}, int64_t{40}, std::ssize(x)}) {
      std::vector<int64_t> got(k);
      FirstInOrder(context, x.data(), {1, std::ssize(x), 1}, k, descending, got.data());
      EXPECT_EQ(got, std::vector(wanted.begin(), wanted.begin() + k));
    }
  }
}

}  // namespace
}  // namespace oarlock
