#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {
namespace {

// Wider than a vector, and no multiple of one.
constexpr int64_t kWidth = 19;

// Three rows, of which the gradient has the first and the last.
Value Table(DataType dtype, double touched, double untouched) {
  Numbers numbers(3 * kWidth, touched);
  std::fill_n(numbers.begin() + kWidth, kWidth, untouched);
  return Of(dtype, {3, kWidth}, numbers);
}

// A tensor's value before a step; and after it, where the gradient is 2 and where it is 0.
struct Change {
  std::string slot;
  double before, touched, untouched;
  std::string out = slot + "Out";
};

// Adds rows for dense and sparse gradients, with a learning rate of 1/2. A lazy sparse update
// leaves the untouched row as it was.
void Steps(const char* type, bool lazy, const Attributes& attrs, const std::vector<Change>& changes,
           int powers = 0, std::source_location where = std::source_location::current()) {
  for (const DataType dtype : {DataType::kFloat32, DataType::kFloat64}) {
    for (const bool sparse : {false, true}) {
      OpRow& row = Row(type, where)
                       .In("LearningRate", Of(dtype, {1}, {0.5}))
                       .Batch(sparse ? Names{"Grad"} : Names{});
      row.In("Grad", sparse ? Table(dtype, 1, 2).Rows({2, 0, 2}, 3) : Table(dtype, 2, 0)).attrs =
          attrs;
      for (const Change& change : changes) {
        row.In(change.slot, Table(dtype, change.before, change.before))
            .Out(change.out,
                 Table(dtype, change.touched, sparse && lazy ? change.before : change.untouched));
      }
      if (powers > 0)
        row.In("Beta1Pow", Of(dtype, {1}, {0.5})).Out("Beta1PowOut", Of(dtype, {1}, {0.25}));
      if (powers > 1)
        row.In("Beta2Pow", Of(dtype, {1}, {0.75})).Out("Beta2PowOut", Of(dtype, {1}, {0.5625}));
    }
  }
}

}  // namespace

OARLOCK_OP_TESTS(Optimizers) {
  using std::sqrt;
  Steps("sgd", true, {}, {{"Param", 3, 2, 3}});
  Steps("momentum", false, {{"mu", 0.5F}}, {{"Param", 3, 1, 2}, {"Velocity", 4, 4, 2}});
  Steps("momentum", false,
        {{"mu", 0.5F},
         {"use_nesterov", true},
         {"rescale_grad", 2.0F},
         {"regularization_method", "l2_decay"},
         {"regularization_coeff", 1.0F}},
        {{"Param", 2, -3, 0}, {"Velocity", 4, 8, 4}});
  Steps("adagrad", true, {{"epsilon", 1.0F}}, {{"Param", 3, 2.75, 3}, {"Moment", 5, 9, 5}});
  Steps("decayed_adagrad", false, {{"epsilon", 1.0F}, {"decay", 0.5F}},
        {{"Param", 3, 2.75, 3}, {"Moment", 14, 9, 7}});
  Steps("adadelta", false, {{"epsilon", 1.0F}, {"rho", 0.5F}},
        {{"Param", 3, 1.5, 3}, {"AvgSquaredGrad", 2, 3, 1}, {"AvgSquaredUpdate", 8, 8.5, 4}});
  Steps("rmsprop", false, {{"epsilon", 1.0F}, {"decay", 0.5F}, {"momentum", 0.5F}},
        {{"Param", 3, 1.5, 2}, {"Moment", 2, 1.5, 1}, {"MeanSquare", 2, 3, 1}});
  Steps("rmsprop", false, {{"epsilon", 1.0F}, {"decay", 0.5F}, {"centered", true}},
        {{"Param", 3, 2.5, 3},
         {"Moment", 2, 0.5, 0},
         {"MeanSquare", 10, 7, 5},
         {"MeanGrad", 2, 2, 1}});
  Steps("ftrl", true, {{"l1", 1.0F}, {"l2", 1.0F}},
        {{"Param", 0, -0.1875, 0},
         {"SquaredAccumulator", 5, 9, 5, "SquaredAccumOut"},
         {"LinearAccumulator", 0.5, 2.5, 0.5, "LinearAccumOut"}});
  Steps("ftrl", true, {{"l1", 1.0F}, {"lr_power", -1.0F}},
        {{"Param", 1, 0.5, 0},
         {"SquaredAccumulator", 1, 5, 1, "SquaredAccumOut"},
         {"LinearAccumulator", 0, -6, 0, "LinearAccumOut"}});

  const auto betas = [](Attributes more) {
    more.insert({{"beta1", 0.5F}, {"beta2", 0.75F}, {"epsilon", 1.0F}});
    return more;
  };
  Steps("adamax", false, betas({}),
        {{"Param", 3, 2.25, 2.5}, {"Moment", 4, 3, 2}, {"InfNorm", 4, 4, 4}}, 1);
  // Without their bias, the moments are 6 and 16 where the gradient is 2, and 4 and 12 elsewhere.
  const double touched = 6.0 / 5;
  const double untouched = 4 / (sqrt(12) + 1);
  const auto moments = [](double to_touched, double to_untouched) {
    return std::vector<Change>{
        {"Param", 3, 3 - to_touched, 3 - to_untouched}, {"Moment1", 4, 3, 2}, {"Moment2", 4, 4, 3}};
  };
  Steps("adam", false, betas({}), moments(touched / 2, untouched / 2), 2);
  Steps("adam", true, betas({{"lazy_mode", true}}), moments(touched / 2, untouched / 2), 2);
  Steps("adam", false, betas({}),
        {{"Param", 3, 3 - 1.0 / 3, 3}, {"Moment1", 0, 1, 0}, {"Moment2", 0, 1, 0}}, 2);
  Steps("adamw", false, betas({{"with_decay", true}, {"coeff", 0.5F}}),
        moments(0.75 + touched / 2, 0.75 + untouched / 2), 2);
  Steps("lamb", false, betas({{"weight_decay", 0.0F}}), moments(touched / 2, untouched / 2), 2);
  const double trust = sqrt(27 / (2 * std::pow(touched + 3, 2) + std::pow(untouched + 3, 2)));
  Steps("lamb", false, betas({{"weight_decay", 1.0F}}),
        moments(trust * (touched + 3) / 2, trust * (untouched + 3) / 2), 2);

  const Value one = F32({1}, {1});
  const Value half = F32({1}, {0.5});
  // As Paddle 1 saved it: without outputs for the powers, which then correct nothing.
  Row("lamb")
      .In("Param", one)
      .In("Grad", one)
      .In("LearningRate", half)
      .In("Moment1", one)
      .In("Moment2", one)
      .In("Beta1Pow", half)
      .In("Beta2Pow", half)
      .Attr("weight_decay", 0.0F)
      .Batch({})
      .Out("ParamOut", half)
      .Out("Moment1Out", one)
      .Out("Moment2Out", one);
  Row("adam")
      .In("Param", one)
      .In("Grad", one)
      .In("LearningRate", one)
      .In("Moment1", one)
      .In("Moment2", one)
      .In("Beta1Pow", half)
      .In("Beta2Pow", half)
      .In("SkipUpdate", Bool({1}, {1}))
      .Batch({})
      .Out("ParamOut", one)
      .Out("Moment1Out", one)
      .Out("Moment2Out", one)
      .Out("Beta1PowOut", half)
      .Out("Beta2PowOut", half);
  Row("sgd")
      .In("Param", Noise({3, 2}))
      .In("Grad", Noise({2, 2}).Rows({1, 7}, 9))
      .In("LearningRate", one)
      .Out("ParamOut")
      .Fails("holds row 7 at position 1");
  Row("momentum")
      .In("Param", Noise({3, 2}))
      .In("Grad", Noise({3, 2}))
      .In("Velocity", one)
      .In("LearningRate", one)
      .Out("ParamOut")
      .Out("VelocityOut")
      .Fails("must have 6 elements");

  // Enough rows for threads to share and to prefetch, against the portable body.
  constexpr int64_t kHeight = 2000;
  std::vector<int64_t> ids(1500);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<int64_t>(i * i % (kHeight - 1));
  for (const bool lazy : {false, true}) {
    const Value table = Noise({kHeight, 9}, 0.5, 1);
    Row("adam")
        .In("Param", table)
        .In("Grad", Noise({std::ssize(ids), 9}).Rows(ids, kHeight))
        .In("LearningRate", one)
        .In("Moment1", table)
        .In("Moment2", table)
        .In("Beta1Pow", half)
        .In("Beta2Pow", half)
        .Attr("lazy_mode", lazy)
        .Batch({"Grad"})
        .Out("ParamOut", Shape({kHeight, 9}))
        .Out("Moment1Out")
        .Out("Moment2Out");
  }
}

}  // namespace oarlock::harness
