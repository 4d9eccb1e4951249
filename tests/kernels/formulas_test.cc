// The vector form of each formula against its scalar form in double, on every Highway target.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "kernels/math/activation_bodies.h"
#include "kernels/math/binary_bodies.h"
#include "tests/kernels/targets.h"

namespace oarlock {
namespace {

std::vector<float> Samples() {
  std::vector<float> samples = {0, NAN};
  for (float size : {1e-30F, 1e-6F, 1.0F, 87.0F, 89.0F, 104.0F, 200.0F, 4e4F, 1e10F, INFINITY}) {
    samples.insert(samples.end(), {size, -size});
  }
  for (int i = -600; i <= 600; ++i) samples.push_back(static_cast<float>(i) * 0.0173F + 0.001F);
  return samples;
}

bool Close(float got, double exact) {
  const auto want = static_cast<float>(exact);
  if (std::isnan(want)) return std::isnan(got);
  return got == want ||
         (std::isfinite(want) && std::abs(got - want) <= 1e-6 + 1e-5 * std::abs(want));
}

TEST(Formulas, ActivationsAreRightOnOrdinaryAndSpecialValues) {
  const std::vector<float> x = Samples();
  OnEachTarget([&] {
    for (const char* name : {
#define OARLOCK_ACTIVATION(Name, name, ...) name,
#include "kernels/math/activation_table.inc"
         }) {
      Activation activation = FindActivation(name).value_or(Activation());
      if (activation.kind == Activation::kPow) activation.a = 2.5;
      Context context;
      std::vector<float> y(x.size());
      Activate(context, activation, x.data(), y.data(), std::ssize(x));
      EXPECT_TRUE(std::isnan(y[1])) << name << " hides a NaN";
      for (size_t i = 0; i < x.size(); ++i) {
        const auto want = scalar::Activated<double>(activation, x[i]);
        EXPECT_TRUE(Close(y[i], want))
            << name << '(' << x[i] << ") is " << y[i] << ", not " << want;
      }
    }
  });
}

TEST(Formulas, BinaryFunctionsAreRightOnSpecialValues) {
  const std::vector<float> values = {0,  0.5,  -0.5, 1,        -1,        2,
                                     -3, 7.25, 300,  INFINITY, -INFINITY, NAN};
  const int64_t n = std::ssize(values);
  OnEachTarget([&] {
    for (Binary op : {Binary::kDiv, Binary::kMax, Binary::kMin, Binary::kPow, Binary::kMod,
                      Binary::kFloorDiv}) {
      Context context;
      std::vector<float> out(n * n);
      ApplyBinary(context, op, Walk::Broadcast({n, n}, {n, 1}, {1, n}), values.data(),
                  values.data(), out.data());
      for (int64_t i = 0; i < n * n; ++i) {
        EXPECT_TRUE(Close(out[i], scalar::Combined<double>(op, values[i / n], values[i % n])))
            << static_cast<int>(op) << " of " << values[i / n] << " and " << values[i % n] << " is "
            << out[i];
      }
    }
  });
}

}  // namespace
}  // namespace oarlock
