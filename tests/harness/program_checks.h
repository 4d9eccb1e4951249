// Checks on any program: tiers against each other, and gradients against finite differences.
#pragma once

#include "executor/runtime/executor.h"

namespace oarlock::harness {

struct Trial {
  // Declares the variable, and feeds it.
  void Feed(const std::string& name, Variable value);
  // With a new scope and executor, so that random ops draw the same numbers each time.
  NamedVariables Run(const RunOptions& options) const;

  Program program;
  NamedVariables feeds;
  Names fetch;
  double tolerance = 1e-5;
};

// The plain CPU kernels, without passes.
RunOptions PlainCpu();
// oneDNN with passes, and the simulated device with all of its kernels and with two different
// halves.
std::vector<RunOptions> OtherTiers();

// Empty if they agree. SelectedRows are compared after adding up their rows.
std::string Difference(const Variable& got, const Variable& wanted, double tolerance);
void ExpectSameOn(const std::vector<RunOptions>& tiers, const Trial& trial,
                  const NamedVariables& wanted);

// A trial that fetches the gradients of those of `inputs` that `output` depends on. The gradient of
// `output` is fed: it has the shape of `value`, and is all ones, or else varied.
Trial GradientTrial(const Trial& forward, const std::string& output, const Variable& value,
                    const Names& inputs, bool ones);
// `gradients` came from `backward`, a GradientTrial for that output.
void ExpectDerivatives(const Trial& forward, const Trial& backward, const std::string& output,
                       const NamedVariables& gradients);

// Runs it on every tier without a GPU, and checks the gradients of `output`. Returns the plain
// results.
NamedVariables CheckProgram(const Trial& trial, const std::string& output = {},
                            const Names& inputs = {});

}  // namespace oarlock::harness
