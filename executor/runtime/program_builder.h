// Grows a program an op at a time. Each op is checked as it is added, by the shape function and the
// kernel choice that a plan would use, and its outputs are declared from the result.
#pragma once

#include <set>

#include "framework/op/backward.h"

namespace oarlock {

class ProgramBuilder {
 public:
  explicit ProgramBuilder(Program start = {}) : program(std::move(start)) {}

  // Outputs that are declared already keep their declarations. A failure changes nothing.
  void Append(int block, OpDesc op);
  // In every declaration and op.
  void Rename(const std::string& from, const std::string& to);
  // Readies a saved inference program for more ops and for training: it loses its feed and fetch
  // ops, its test mode and its stop_gradient marks, and gets the outputs that gradients need. Its
  // variables are declared anew, since real files often have them wrong.
  void Reopen();
  // AppendOptimizer, with the learning rate taken from the variable `rate`.
  void AppendUpdates(Program& startup, const std::vector<ParamGrad>& grads, const std::string& type,
                     const Attributes& attrs, const std::string& rate);

  Program program;

 private:
  void Declare(int block, int index, const OpDesc& op, bool overwrite);

  std::set<std::string> guessed_;  // variables whose dims only a run can tell
};

}  // namespace oarlock
