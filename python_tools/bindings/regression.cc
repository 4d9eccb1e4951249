// What `oarlock record`, `verify` and `diff` do.
#include "executor/runtime/regression.h"

#include "python_tools/bindings/bindings.h"

namespace oarlock::python {
namespace {

NamedVariables BorrowAll(const nb::dict& feeds) {
  NamedVariables borrowed;
  for (const auto& [name, value] : feeds) borrowed[nb::cast<std::string>(name)] = Borrow(value);
  return borrowed;
}

}  // namespace

void BindRegression(nb::module_& m) {
  m.def("record", [](const Path& model, const nb::dict& feeds, const Names& fetch,
                     const RunOptions& options, const Path& folder) {
    const NamedVariables borrowed = BorrowAll(feeds);
    const ReleasedGil release;
    RecordCase(Model::Load(model), borrowed, fetch, options, folder);
  });
  m.def("verify", [](const Path& folder, const RunOptions& options, double rtol, double atol) {
    std::vector<CaseResult> results;
    Interruptibly([&] { results = VerifyCases(folder, options, {rtol, atol}); });
    nb::list cases;
    for (const CaseResult& result : results)
      cases.append(
          nb::make_tuple(result.name, result.status == CaseResult::kPassed, result.message));
    return nb::make_tuple(cases, AsJUnit(results));
  });
  m.def("diff", [](const Path& model, const nb::dict& feeds, const Names& fetch,
                   const RunOptions& options, const std::string& against, double rtol,
                   double atol) {
    const NamedVariables borrowed = BorrowAll(feeds);
    Divergence found;
    Interruptibly([&] {
      found = Diff(Model::Load(model), borrowed, fetch, options, ChangedOptions(options, against),
                   {rtol, atol});
    });
    return found.found() ? nb::object(nb::make_tuple(found.op, found.variable, found.difference,
                                                     nb::make_tuple(found.steps[0], found.steps[1]),
                                                     found.outputs))
                         : nb::none();
  });
}

}  // namespace oarlock::python
