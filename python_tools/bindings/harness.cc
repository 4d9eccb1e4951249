// The op harness, with its failures as a list of texts.
#include <gtest/gtest-spi.h>

#include "python_tools/bindings/bindings.h"
#include "tests/harness/row_checks.h"

namespace oarlock::python {
namespace {

using harness::OpRow;

// From (slot, value) pairs. A value may be None.
std::vector<OpRow::Argument> ToArguments(const nb::list& pairs) {
  std::vector<OpRow::Argument> arguments;
  for (const nb::handle pair : pairs) {
    OpRow::Argument& argument = arguments.emplace_back(nb::cast<std::string>(pair[0]));
    if (pair[1].is_none()) continue;
    const Variable variable = Borrow(pair[1]);
    const Tensor& tensor = variable.tensor();
    harness::Value value{tensor.dtype(), tensor.dims(), tensor.ToVector<double>(),
                         tensor.lod().ToVectors()};
    if (variable.Is<SelectedRows>()) {
      const auto& sparse = variable.Get<SelectedRows>();
      value = value.Rows(sparse.rows.ToVector<int64_t>(), sparse.height);
    }
    argument.value = std::move(value);
  }
  return arguments;
}

Names CheckOp(const std::string& type, const nb::list& inputs, const nb::list& outputs,
              const nb::list& grads, const nb::dict& attrs, const std::optional<Names>& batch,
              const std::string& failure, double tolerance, bool gpu) {
  const OpRow row{type,
                  {},
                  ToArguments(inputs),
                  ToArguments(outputs),
                  ToArguments(grads),
                  ToAttributes(attrs),
                  batch,
                  failure,
                  tolerance};
  testing::TestPartResultArray results;
  {
    using Reporter = testing::ScopedFakeTestPartResultReporter;
    const Reporter reporter(Reporter::INTERCEPT_ALL_THREADS, &results);
    harness::CheckRow(row);
    if (gpu) harness::CheckRowOnGpu(row);
  }
  Names failures;
  for (int i = 0; i < results.size(); ++i) {
    if (results.GetTestPartResult(i).failed())
      failures.emplace_back(results.GetTestPartResult(i).message());
  }
  return failures;
}

}  // namespace

void BindHarness(nb::module_& m) {
  using namespace nb::literals;
  m.def("check_op", &CheckOp, "type"_a, "inputs"_a, "outputs"_a, "grads"_a, "attrs"_a,
        "batch"_a.none(), "failure"_a, "tolerance"_a, "gpu"_a);
}

}  // namespace oarlock::python
