// Regression tests: cases that store a model's inputs and outputs, and one model run under two
// configurations (docs/commands.md).
#pragma once

#include "executor/runtime/compare.h"
#include "executor/runtime/executor.h"
#include "executor/runtime/model.h"

namespace oarlock {

// Runs the model, and writes it to `folder` with the parameters that it used, the feeds, the seed
// and the results, which it returns. An empty `fetch` stands for the program's fetch ops.
NamedVariables RecordCase(const Model& model, const NamedVariables& feeds, const Names& fetch,
                          const RunOptions& options, const Path& folder);

struct CaseResult {
  enum Status : uint8_t { kPassed, kFailed, kError };  // an error: it could not be run

  std::string name;  // its path within the folder
  Status status = kPassed;
  std::string message;
  double seconds = 0;
};

// Replays `folder` if it is a case, or else every case below it, in order of name, each with its
// own seed. Fails if there is none.
std::vector<CaseResult> VerifyCases(const Path& folder, const RunOptions& options,
                                    const Tolerance& tolerance = {});
std::string AsJUnit(const std::vector<CaseResult>& results);

// Applies "device=sim,passes=false". The keys are device, passes, precision, kernel (the highest
// library allowed), threads, seed, disable_library, disable_fusion and force_kernel.
RunOptions ChangedOptions(RunOptions options, std::string_view changes);

struct Divergence {
  bool found() const { return !difference.empty(); }

  int64_t compared = 0;  // the ops' outputs that both runs made; fusions hide some
  // The first of those that differs.
  std::string op;  // "mul (op 3 of block 0)"
  std::string variable;
  std::string difference;
  std::string steps[2];  // what ran it in each configuration, and with which kernel
  std::map<std::string, std::string> outputs;  // how each of `fetch` differs, if it does
};

Divergence Diff(const Model& model, const NamedVariables& feeds, const Names& fetch,
                const RunOptions& first, const RunOptions& second, const Tolerance& tolerance = {});

}  // namespace oarlock
