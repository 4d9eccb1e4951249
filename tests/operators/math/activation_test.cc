#include <cmath>
#include <functional>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {
namespace {

// 37 values fill whole vectors and leave a tail on every target.
void Maps(const char* type, const std::function<double(double)>& formula,
          const Attributes& attrs = {}, double low = -3.1, double high = 3.2,
          std::source_location where = std::source_location::current()) {
  Numbers x;
  Numbers y;
  for (int i = 0; i < 37; ++i) {
    x.push_back(static_cast<float>(low + (high - low) * i / 36));
    y.push_back(formula(x.back()));
  }
  Row(type, where)
      .In("X", F32({37, 1}, x).Lod({0, 30, 37}))
      .Out("Out", F32({37, 1}, y).Lod({0, 30, 37}))
      .attrs = attrs;
}

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }
double Soft(double x) { return std::log(1 + std::exp(x)); }
double Within(double x, double low, double high) { return std::min(std::max(x, low), high); }

}  // namespace

OARLOCK_OP_TESTS(Activation) {
  Maps("relu", [](double x) { return std::max(x, 0.0); });
  Maps("relu6", [](double x) { return Within(x, 0, 2); }, {{"threshold", 2.0F}});
  Maps("brelu", [](double x) { return Within(x, -1.1, 2); }, {{"t_min", -1.1F}, {"t_max", 2.0F}});
  Maps("leaky_relu", [](double x) { return x > 0 ? x : 0.02 * x; });
  Maps("leaky_relu", [](double x) { return x > 0 ? x : -2 * x; }, {{"alpha", -2.0F}});
  Maps("thresholded_relu", [](double x) { return x > 1 ? x : 0; });
  Maps("soft_relu", Soft);
  Maps("elu", [](double x) { return x > 0 ? x : 2 * std::expm1(x); }, {{"alpha", 2.0F}});
  Maps("celu", [](double x) { return x > 0 ? x : 2 * std::expm1(x / 2); }, {{"alpha", 2.0F}});
  Maps("selu", [](double x) { return 1.050701 * (x > 0 ? x : 1.673263 * std::expm1(x)); });
  Maps("gelu", [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; });
  Maps("gelu",
       [](double x) {
         return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
       },
       {{"approximate", true}});
  Maps("sigmoid", Logistic);
  Maps("logsigmoid", [](double x) { return std::log(Logistic(x)); });
  Maps("silu", [](double x) { return x * Logistic(x); });
  Maps("swish", [](double x) { return x * Logistic(2 * x); }, {{"beta", 2.0F}});
  Maps("mish", [](double x) { return x * std::tanh(Soft(x)); });
  Maps("hard_sigmoid", [](double x) { return Within(0.2 * x + 0.5, 0, 1); }, {}, -3.15);
  Maps("hard_swish", [](double x) { return x * Within(x + 3, 0, 6) / 6; });
  Maps("hard_shrink", [](double x) { return std::abs(x) > 0.5 ? x : 0; });
  Maps("softshrink", [](double x) { return x > 0.5 ? x - 0.5 : x < -0.5 ? x + 0.5 : 0; });
  Maps("tanh", [](double x) { return std::tanh(x); });
  Maps("tanh_shrink", [](double x) { return x - std::tanh(x); });
  Maps("stanh", [](double x) { return 1.7159 * std::tanh(0.67 * x); });
  Maps(
      "softplus", [](double x) { return 2 * x > 5 ? x : Soft(2 * x) / 2; },
      {{"beta", 2.0F}, {"threshold", 5.0F}}, -3.15);
  Maps("softsign", [](double x) { return x / (1 + std::abs(x)); });
  Row("relu").In("X", I64({1}, {1})).Out("Out").Fails("no kernel for int64");
}

OARLOCK_OP_TESTS(UnaryMath) {
  Maps("abs", [](double x) { return std::abs(x); });
  Maps("sign", [](double x) { return x > 0 ? 1 : -1; });
  Maps("ceil", [](double x) { return std::ceil(x); }, {}, -3.11);
  Maps("floor", [](double x) { return std::floor(x); }, {}, -3.11);
  Maps("square", [](double x) { return x * x; });
  Maps("sqrt", [](double x) { return std::sqrt(x); }, {}, 0.3);
  Maps("rsqrt", [](double x) { return 1 / std::sqrt(x); }, {}, 0.3);
  Maps("reciprocal", [](double x) { return 1 / x; }, {}, 0.3);
  Maps("pow", [](double x) { return std::pow(x, 1.5); }, {{"factor", 1.5F}}, 0.3);
  Maps("pow", [](double x) { return std::pow(x, 4); }, {{"factor", 4.0F}});
  Maps("exp", [](double x) { return std::exp(x); });
  Maps("expm1", [](double x) { return std::expm1(x); });
  Maps("log", [](double x) { return std::log(x); }, {}, 0.3);
  Maps("log2", [](double x) { return std::log2(x); }, {}, 0.3);
  Maps("log10", [](double x) { return std::log10(x); }, {}, 0.3);
  Maps("log1p", [](double x) { return std::log1p(x); }, {}, -0.7);
  Maps("erf", [](double x) { return std::erf(x); });
  Maps("sin", [](double x) { return std::sin(x); });
  Maps("cos", [](double x) { return std::cos(x); });
  Maps("tan", [](double x) { return std::tan(x); }, {}, -1, 1);
  Maps("asin", [](double x) { return std::asin(x); }, {}, -0.8, 0.8);
  Maps("acos", [](double x) { return std::acos(x); }, {}, -0.8, 0.8);
  Maps("atan", [](double x) { return std::atan(x); });
  Maps("sinh", [](double x) { return std::sinh(x); });
  Maps("cosh", [](double x) { return std::cosh(x); });
  Row("round")
      .In("X", F32({4}, {-2.5, 0.5, 1.5, 1.4}))
      .Out("Out", F32({4}, {-3, 1, 2, 1}))
      .Grad("X", F32({4}, {0}));
  Row("pow")
      .In("X", F32({2}, {2, 3}))
      .In("FactorTensor", F32({1}, {2}))
      .Out("Out", F32({2}, {4, 9}));
  Row("pow").In("X", I64({2}, {-2, 3})).Attr("factor", 3.0F).Out("Out", I64({2}, {-8, 27}));
  Row("abs").In("X", I32({2}, {-2, 3})).Out("Out", I32({2}, {2, 3}));
  // Rows 4 and 4 add up before they are squared.
  Row("square")
      .In("X", F32({2, 1}, {1, 2}).Rows({4, 4}, 9))
      .Out("Out", F32({1, 1}, {9}).Rows({4}, 9));
}

OARLOCK_OP_TESTS(ScaleAndClip) {
  Maps("scale", [](double x) { return 2 * x + 1; }, {{"scale", 2.0F}, {"bias", 1.0F}});
  Maps("scale", [](double x) { return 2 * (x + 1); },
       {{"scale", 2.0F}, {"bias", 1.0F}, {"bias_after_scale", false}});
  Row("scale")
      .In("X", F32({2}, {1, 2}))
      .In("ScaleTensor", F32({1}, {3}))
      .Out("Out", F32({2}, {3, 6}));
  Row("scale")
      .In("X", I64({2}, {1, 2}))
      .Attr("scale", -2.0F)
      .Attr("bias", 1.0F)
      .Out("Out", I64({2}, {-1, -3}));
  Row("scale")
      .In("X", F32({2, 1}, {1, 2}).Rows({4, 4}, 9))
      .Attr("scale", 2.0F)
      .Out("Out", F32({2, 1}, {2, 4}).Rows({4, 4}, 9));
  Row("scale")
      .In("X", F32({2}, {1}))
      .In("ScaleTensor", F32({2}, {3}))
      .Out("Out")
      .Fails("must have 1 elements");

  Maps("clip", [](double x) { return Within(x, -1.1, 2); }, {{"min", -1.1F}, {"max", 2.0F}});
  Row("clip")
      .In("X", F32({3}, {-5, 0.5, 5}))
      .In("Min", F32({1}, {0}))
      .In("Max", F32({1}, {1}))
      .Out("Out", F32({3}, {0, 0.5, 1}));
  Row("clip").In("X", I64({2}, {-5, 5e15})).Attr("min", 0.0F).Out("Out", I64({2}, {0, 5e15}));
  Row("clip")
      .In("X", F32({2, 1}, {2, 2}).Rows({4, 4}, 9))
      .Attr("max", 3.0F)
      .Out("Out", F32({1, 1}, {3}).Rows({4}, 9));
  Row("clip")
      .In("X", F32({1}, {0}))
      .Attr("min", 2.0F)
      .Attr("max", 1.0F)
      .Out("Out")
      .Fails("above max");

  Row("increment")
      .In("X", I64({1}, {16777217}))
      .Attr("step", 2.0F)
      .Out("Out", I64({1}, {16777219}))
      .Batch({});
  Row("increment").In("X", F32({1}, {0.5})).Out("Out", F32({1}, {1.5})).Batch({});
  Row("increment").In("X", F32({2}, {0})).Out("Out").Fails("must have 1 elements");
}

}  // namespace oarlock::harness
