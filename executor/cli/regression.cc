// `record`, `verify` and `diff`.
#include "executor/runtime/regression.h"

#include "executor/cli/command.h"
#include "framework/base/causes.h"

DEFINE_string(junit, "", "write the results to this file as JUnit XML");
DEFINE_string(against, "", "how the second run differs, such as device=sim,passes=false");
DEFINE_double(rtol, oarlock::Tolerance().relative, "the difference allowed, as a share of a value");
DEFINE_double(atol, oarlock::Tolerance().absolute, "the difference allowed besides that");

namespace oarlock::cli {
namespace {

Tolerance ToleranceFromFlags() {
  RequireUsage(FLAGS_rtol >= 0 && FLAGS_atol >= 0, "--rtol and --atol cannot be negative");
  return {FLAGS_rtol, FLAGS_atol};
}

void Record(Invocation& invocation) {
  RequireUsage(!FLAGS_output.empty(), "record needs --output, a folder for the case");
  const NamedVariables results = RecordCase(LoadModel(invocation.argument), Feeds(),
                                            Items(FLAGS_fetch), invocation.options, FLAGS_output);
  invocation.report["case"] = FLAGS_output;
  for (const auto& [name, value] : results) {
    invocation.report["outputs"][name] = ToString(value);
    Print(Cat(Printable(name), ": ", value, '\n'));
  }
}

void Verify(Invocation& invocation) {
  constexpr const char* kWords[] = {"passed", "failed", "error"};
  if (!FLAGS_junit.empty()) RequireWritable(FLAGS_junit);
  const std::vector<CaseResult> results =
      VerifyCases(invocation.argument, invocation.options, ToleranceFromFlags());
  if (!FLAGS_junit.empty())
    WriteFileAtomically(FLAGS_junit, [&](File& file) { file.Write(AsJUnit(results)); });
  for (const auto& [name, status, message, seconds] : results) {
    Print(Cat(kWords[status], ' ', Printable(name), message.empty() ? "" : ": ", message, '\n'));
    invocation.report["cases"].push_back(
        {{"name", name}, {"status", kWords[status]}, {"message", message}, {"seconds", seconds}});
  }
  const int64_t passed = std::ranges::count(results, CaseResult::kPassed, &CaseResult::status);
  const int64_t failed = std::ssize(results) - passed;
  invocation.report.update({{"passed", passed}, {"failed", failed}});
  if (failed > 0) invocation.failure = Cat(failed, " of ", results.size(), " cases did not pass");
}

void DiffRuns(Invocation& invocation) {
  RequireUsage(!Items(FLAGS_against).empty(), "diff needs --against, such as passes=false");
  RunOptions second;
  try {
    second = ChangedOptions(invocation.options, FLAGS_against);
  } catch (const Error& error) {
    throw UsageError(Cat("--against: ", error.what()));
  }
  const Divergence result = Diff(LoadModel(invocation.argument), Feeds(), Items(FLAGS_fetch),
                                 invocation.options, second, ToleranceFromFlags());
  invocation.report.update(
      {{"compared", result.compared}, {"first", nullptr}, {"outputs", result.outputs}});
  if (result.found()) {
    invocation.report["first"] = {{"op", result.op},
                                  {"variable", result.variable},
                                  {"difference", result.difference},
                                  {"steps", result.steps}};
    Print(Cat("first at ", result.op, ": ", Quoted(result.variable), ' ', result.difference,
              "\n  it ran as ", result.steps[0], ", and then as ", result.steps[1], '\n'));
  }
  for (const auto& [name, difference] : result.outputs)
    Print(Cat("output ", Quoted(name), ' ', difference, '\n'));
  if (result.found() || !result.outputs.empty()) {
    invocation.failure = "the two runs differ";
  } else {
    Print(Cat("all ", result.compared, " values that both runs computed agree\n"));
  }
}

}  // namespace

Command RecordCommand() {
  return {"record",
          "MODEL",
          "Stores a model's inputs and outputs as a test case.",
          "--output is a folder, which also gets the program and the parameters that it used.",
          {{"Flags", "feed params fetch output threads seed check_nan_inf report"}, kPlanFlags},
          &Record};
}

Command VerifyCommand() {
  return {"verify",
          "FOLDER",
          "Replays recorded cases.",
          "FOLDER is a case, or holds cases at any depth. The exit status is 1 unless all pass.",
          {{"Flags", "junit rtol atol threads check_nan_inf report"}, kPlanFlags},
          &Verify};
}

Command DiffCommand() {
  return {
      "diff",
      "MODEL",
      "Names the first op whose outputs differ between two configurations.",
      "The first is that of the flags. --against changes it by KEY=VALUE items: device, passes,\n"
      "precision, kernel (the highest library allowed), threads, seed, disable_library,\n"
      "disable_fusion and force_kernel. The exit status is 1 if the runs differ.",
      {{"Flags", "feed against params fetch rtol atol threads seed report"}, kPlanFlags},
      &DiffRuns};
}

}  // namespace oarlock::cli
