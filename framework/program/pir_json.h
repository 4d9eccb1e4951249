// Paddle 3's program file (PIR JSON) as plain data. Values have numbers, and operands are
// positional. Nothing here knows what an op does.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "framework/program/program.h"

namespace oarlock::pir {

inline constexpr int kNewestVersion = 4;
inline constexpr int64_t kAbsent = 0;  // the number of an operand that is left out

struct Result {
  int64_t id = kAbsent;
  bool is_list = false;
  std::vector<VarDesc> types;  // one, unless it is a list
};

struct Op;

struct Block {
  std::vector<Result> arguments;
  std::vector<Op> ops;
};

struct Op {
  // Without its dialect if that is pd_op: "relu", "builtin.combine", "cf.yield". A parameter is
  // "builtin.parameter".
  std::string name;
  std::vector<int64_t> operands;
  std::vector<Result> results;
  Attributes attrs;  // numbers at their full width, element types as codes, and no places
  std::vector<Block> bodies;
};

Block ParseJson(std::string_view text);

}  // namespace oarlock::pir
