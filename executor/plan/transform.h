// The steps that the planner adds between ops.
#pragma once

#include <string>

#include "framework/op/operator.h"

namespace oarlock {

// Changes one of a value's place, layout and element type, or only copies it. Its output, whose
// prototype says what is wanted, lives in the worker's frame and serves every later reader.
struct Transform final : OperatorBase {
  In x;
  Out out;
  std::string title;
  DataType cast_to;

  void Describe(Schema& s) override;
  void InferShape(ShapeContext&) const override {}
  void Run(Frame& f) const override;
};

// Hands a run's values over to the persistable variables, by exchanging their memory.
struct WriteBack final : OperatorBase {
  InList values;
  OutList stored;

  void Describe(Schema& s) override;
  void InferShape(ShapeContext&) const override {}
  void Run(Frame& f) const override;
};

}  // namespace oarlock
