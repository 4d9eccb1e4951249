// Sub-blocks, as control-flow ops see them: functions from the variables that they read to those
// that they write. The planner, which is above this layer, compiles them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "framework/op/operator.h"

namespace oarlock {

// The names that a block reads before it writes them, and all that it writes, in order of first
// appearance and through nested blocks. An array that is written counts as read too.
struct Dataflow {
  Names reads;
  Names writes;
};

Dataflow AnalyzeBlock(const Program& program, int block);

// A compiled block. It is immutable; each run needs a frame of its own.
class Block {
 public:
  virtual ~Block() = default;

  virtual std::unique_ptr<Frame> NewFrame(Worker& worker) const = 0;
  // Every input must have been bound, by Frame::Bind.
  virtual void Run(Frame& frame) const = 0;
  // In the order of the request.
  virtual const std::vector<Slot>& inputs() const = 0;
  virtual const std::vector<Slot>& results() const = 0;
  // The static kind, type, dims and place of a slot.
  virtual const Variable& Prototype(Slot slot) const = 0;
};

struct BlockRequest {
  struct Input {
    std::string name;
    Variable prototype;
  };
  // A result is the last value of its name, in plain layout and in memory of its own.
  struct Result {
    std::string name;
    std::optional<Place> place;  // if it matters
  };

  int block = 0;
  std::vector<Input> inputs;
  std::vector<Result> results;
};

using BlockCompiler = FunctionRef<std::shared_ptr<const Block>(const BlockRequest&)>;

// An op with a sub-block. Its inputs stay where they are, and it chooses its outputs' places.
class BlockOperator : public OperatorBase {
 public:
  // Takes the place of the shape function. `device` is where the plan computes.
  virtual void Compile(ShapeContext& c, Place device, BlockCompiler compile) = 0;
  void InferShape(ShapeContext&) const final {}

  virtual const Block& block() const = 0;
  // Whether a gradient op will read this op's inputs later, through its frames.
  virtual bool KeepsInputs() const { return false; }
};

}  // namespace oarlock
