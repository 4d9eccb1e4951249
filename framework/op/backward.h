// Appends the ops that compute gradients, from each op's declaration. Names and slots follow
// Paddle's, so the result is an ordinary training program.
#pragma once

#include <string>
#include <vector>

#include "framework/program/program.h"

namespace oarlock {

// What a Schema::GradientOps maker writes to.
class GradientBuilder {
 public:
  virtual ~GradientBuilder() = default;

  virtual const Program& program() const = 0;
  virtual int block() const = 0;
  // Whether a gradient is wanted for this input of the forward op.
  virtual bool Wants(const std::string& input) const = 0;
  // Whether a gradient reaches this output.
  virtual bool Has(const std::string& output) const = 0;

  // Use GradName for gradients, and forward names for forward values. The builder drops outputs
  // that are not wanted, fills missing gradients with zeros, adds up those that fan in, and keeps
  // values that are overwritten later.
  virtual void Emit(OpDesc op) = 0;
  // The kind of an input's gradient, where it is not that of the input.
  virtual void SetSparse(const std::string& input) = 0;
  // Emits the op's own gradient op, as is done without a maker.
  virtual void EmitDefault() = 0;
  // A new block that takes NAME@GRAD of each of `outputs` to NAME@GRAD of each of `inputs`.
  virtual int DifferentiateBlock(int sub_block, const Names& inputs, const Names& outputs) = 0;
};

struct ParamGrad {
  std::string param;
  std::string grad;
};

// Appends to block 0 the gradient of the sum of `loss`, with respect to `wrt` or, if that is empty,
// to every float parameter. Gradients do not pass variables marked stop_gradient. Returns those of
// the variables that the loss depends on.
std::vector<ParamGrad> AppendBackward(Program& program, const std::string& loss, Names wrt = {});

struct OptimizerOptions {
  std::string type = "sgd";  // any op declared as an Optimizer
  float learning_rate = 0.01F;
  Attributes attrs;
};

// Appends an update for each parameter to `main`, and makes its state in `startup`.
void AppendOptimizer(Program& main, Program& startup, const std::vector<ParamGrad>& grads,
                     const OptimizerOptions& options);

}  // namespace oarlock
