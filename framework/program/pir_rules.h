// The table that gives each PIR op its op type, slots and attributes.
#pragma once

#include <string>
#include <vector>

#include "framework/program/program.h"

namespace oarlock::pir {

// Where an operand goes. PIR passes as operands much that were attributes: a constant one becomes
// the attribute again, and any other goes to the slot.
struct OperandRule {
  enum Kind : uint8_t {
    kTensor,  // always to the slot; with no slot it is dropped
    kInt32,   // the same, cast to int32
    kInt,
    kReal,
    kFill,  // the value of a fill_constant, in full precision
    kInts,
    kEach,  // as kInts, but the slot takes one tensor for each integer
  };

  Kind kind = kTensor;
  std::string attribute;
  std::string slot;
};

struct Rule {
  std::string type;
  std::vector<OperandRule> operands;
  // A slot for each result, and then any that PIR has no result for. "_" drops a result, and
  // "A=B" gives output A the variable of input B.
  Names results;
  std::map<std::string, std::string> renamed;  // an empty new name drops the attribute
  Attributes fixed;
};

// By PIR's name, without the underscore that marks an in-place op.
const std::map<std::string, Rule>& Rules();

}  // namespace oarlock::pir
