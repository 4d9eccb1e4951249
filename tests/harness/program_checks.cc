#include "tests/harness/program_checks.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "framework/op/backward.h"
#include "tests/harness/op_harness.h"

namespace oarlock::harness {
namespace {

Numbers DenseValues(const Variable& variable) {
  Numbers values = variable.tensor().ToVector<double>();
  if (!variable.Is<SelectedRows>()) return values;
  const auto& sparse = variable.Get<SelectedRows>();
  const int64_t width = sparse.values.dims().width();
  const auto rows = sparse.rows.ToVector<int64_t>();
  Numbers dense(sparse.height * width);
  for (int64_t i = 0; i < std::ssize(values); ++i)
    dense.at(rows[i / width] * width + i % width) += values[i];
  return dense;
}

Variable WithValues(Variable variable, DataType dtype, const Numbers& values) {
  Tensor tensor = Of(dtype, variable.tensor().dims(), values).ToVariable().tensor();
  tensor.set_lod(variable.tensor().lod());
  variable.mutable_tensor() = tensor;
  return variable;
}

// The same in float64, if the program can run that way.
Trial Widened(const Trial& trial, const std::string& output) {
  Trial wide = trial;
  for (auto& [name, feed] : wide.feeds) {
    if (feed.tensor().dtype() == DataType::kFloat32)
      wide.Feed(name, WithValues(feed, DataType::kFloat64, feed.tensor().ToVector<double>()));
  }
  try {
    return wide.Run(PlainCpu()).at(output).tensor().dtype() == DataType::kFloat64 ? wide : trial;
  } catch (const Error&) {
    return trial;
  }
}

}  // namespace

void Trial::Feed(const std::string& name, Variable value) {
  const Tensor& tensor = value.tensor();
  VarDesc& var = program.blocks[0].vars[name];
  var.kind = value.Is<Tensor>() ? VarKind::kTensor : VarKind::kSelectedRows;
  var.type = {tensor.dtype(), tensor.dims(), tensor.lod().levels()};
  feeds[name] = std::move(value);
}

NamedVariables Trial::Run(const RunOptions& options) const {
  Scope scope;
  return Executor(scope, options).RunOnce(program, feeds, fetch);
}

RunOptions PlainCpu() {
  RunOptions options;
  options.passes = false;
  options.disabled_libraries = {Library::kOneDnn};
  options.threads = 1;
  return options;
}

std::vector<RunOptions> OtherTiers() {
  std::vector<RunOptions> tiers;
  for (const char* device : {"cpu", "sim", "sim:1", "sim:2"}) {
    tiers.emplace_back().device = device;
    tiers.back().threads = 2;
  }
  return tiers;
}

std::string Difference(const Variable& got, const Variable& wanted, double tolerance) {
  if (!got.has_tensor() || !wanted.has_tensor())
    return got.kind_name() == wanted.kind_name() ? "" : "the kinds differ";
  const Tensor& a = got.tensor();
  const Tensor& b = wanted.tensor();
  const bool sparse = wanted.Is<SelectedRows>();
  const bool same_shape =
      sparse ? got.Is<SelectedRows>() && a.dims().With(0, 0) == b.dims().With(0, 0) &&
                   got.Get<SelectedRows>().height == wanted.Get<SelectedRows>().height
             : got.Is<Tensor>() && a.dims() == b.dims() && a.lod() == b.lod();
  if (!same_shape || a.dtype() != b.dtype()) return Cat("it is a ", got, ", not a ", wanted);
  if (!IsFloat(a.dtype())) tolerance = 0;
  if (SizeOf(a.dtype()) == 2) tolerance *= 1000;
  const Numbers x = DenseValues(got);
  const Numbers y = DenseValues(wanted);
  for (size_t i = 0; i < x.size(); ++i) {
    const bool same = x[i] == y[i] || (std::isnan(x[i]) && std::isnan(y[i]));
    const bool near =
        std::isfinite(y[i]) && std::abs(x[i] - y[i]) <= tolerance * (1 + std::abs(y[i]));
    if (!same && !near) return Cat("element ", i, " is ", x[i], ", not ", y[i]);
  }
  return {};
}

void ExpectSameOn(const std::vector<RunOptions>& tiers, const Trial& trial,
                  const NamedVariables& wanted) {
  for (const RunOptions& tier : tiers) {
    const std::string where =
        Cat("on ", tier.device,
            tier.disabled_libraries.empty() ? "" : Cat(" without ", tier.disabled_libraries));
    for (const auto& [name, got] : Within(where, [&] { return trial.Run(tier); })) {
      const std::string difference = Difference(got, wanted.at(name), trial.tolerance);
      EXPECT_TRUE(difference.empty())
          << name << ' ' << where << ", against the plain CPU kernels: " << difference;
    }
  }
}

Trial GradientTrial(const Trial& forward, const std::string& output, const Variable& value,
                    const Names& inputs, bool ones) {
  Trial backward = forward;
  backward.fetch.clear();
  for (const ParamGrad& pair : AppendBackward(backward.program, output, inputs))
    backward.fetch.push_back(pair.grad);
  std::erase_if(backward.program.blocks[0].ops,
                [](const OpDesc& op) { return op.role() == (kRoleBackward | kRoleLoss); });
  const Numbers seed =
      ones ? Numbers{1} : Noise(value.tensor().dims(), 0.5, 1.5).numbers.value_or(Numbers());
  backward.Feed(GradName(output), WithValues(value, value.tensor().dtype(), seed));
  return backward;
}

void ExpectDerivatives(const Trial& forward, const Trial& backward, const std::string& output,
                       const NamedVariables& gradients) {
  constexpr size_t kMostProbes = 24;
  Trial trial = forward;
  trial.fetch = {output};
  trial = Widened(trial, output);
  const Numbers seed = DenseValues(backward.feeds.at(GradName(output)));
  const Variable center = trial.Run(PlainCpu()).at(output);
  const Numbers base = DenseValues(center);
  for (const auto& [grad_name, gradient] : gradients) {
    const std::string name = grad_name.substr(0, grad_name.rfind(kGradSuffix));
    const Variable input = trial.feeds.at(name);
    const DataType dtype = input.tensor().dtype();
    const bool wide = dtype == DataType::kFloat64 && center.tensor().dtype() == dtype;
    const Numbers values = input.tensor().ToVector<double>();
    const Numbers claimed = DenseValues(gradient);
    ASSERT_EQ(claimed.size(), values.size()) << grad_name << " is a " << Cat(gradient);
    const auto slope = [&](size_t i, double sign) {
      Numbers moved = values;
      moved[i] += sign * (wide ? 1e-6 : 1e-2) * std::max(1.0, std::abs(values[i]));
      trial.feeds[name] = WithValues(input, dtype, moved);
      const Numbers result = DenseValues(trial.Run(PlainCpu()).at(output));
      double change = 0;
      for (size_t j = 0; j < std::min(result.size(), base.size()); ++j)
        change += result[j] == base[j] ? 0 : (result[j] - base[j]) * seed[j];
      return change / (trial.feeds[name].tensor().ToVector<double>()[i] - values[i]);
    };
    for (size_t i = 0; i < values.size(); i += (values.size() / kMostProbes) | 1) {
      // At a kink, any slope between the two sides is right. Where the function has none, any is.
      const auto [low, high] =
          std::minmax({slope(i, -1), slope(i, 1)}, [](double a, double b) { return a < b; });
      const double slack = (wide ? 10 : 200) * forward.tolerance * (1 + std::abs(low + high) / 2);
      if (!std::isfinite(slack) || (claimed[i] >= low - slack && claimed[i] <= high + slack))
        continue;
      ADD_FAILURE() << "element " << i << " of the gradient of " << output << " by " << name
                    << " is " << claimed[i] << ", but finite differences give " << low << " to "
                    << high;
      break;
    }
    trial.feeds[name] = input;
  }
}

NamedVariables CheckProgram(const Trial& trial, const std::string& output, const Names& inputs) {
  NamedVariables results = trial.Run(PlainCpu());
  ExpectSameOn(OtherTiers(), trial, results);
  if (output.empty()) return results;
  const Trial backward = GradientTrial(trial, output, results.at(output), inputs, false);
  EXPECT_EQ(backward.fetch.size(), inputs.size()) << "an input got no gradient";
  const NamedVariables gradients = backward.Run(PlainCpu());
  ExpectDerivatives(trial, backward, output, gradients);
  ExpectSameOn(OtherTiers(), backward, gradients);
  return results;
}

}  // namespace oarlock::harness
