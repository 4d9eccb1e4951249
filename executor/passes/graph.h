// A block as the passes see it: ops in order, over values that are each written once.
//
// Programs overwrite variables, so each write makes a new value, and a slot's index is the id of
// its value. A persistable variable is no exception: the plan stores its last value when the run
// ends. Only the versions of a tensor array share one variable.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "framework/op/block.h"
#include "framework/op/kernel_choice.h"

namespace oarlock {

using ValueId = int;

struct Value {
  enum Source : uint8_t { kComputed, kInput, kStored, kMissing };

  std::string name;
  Source source = kComputed;
  ValueId storage = -1;  // the value whose variable it shares; usually itself
  Variable meta;         // its static kind, type, dims and LoD depth; later its place and layout
  // The dims come from a declaration, or from something that does, and may be wrong.
  bool guessed = false;
  bool may_be_unset = false;
};

// An op of the user's program.
struct Origin {
  std::string type;
  int block = 0;
  int index = 0;
  Names callstack;
};

// "sequence_pool (op 14 of block 0)"
std::string ToString(const Origin& origin);

struct Node {
  std::vector<ValueId> Reads() const;
  std::vector<ValueId> Writes() const;
  // The value in a slot of its op, or -1.
  ValueId Input(std::string_view slot) const { return op->Input(slot).index; }
  ValueId Output(std::string_view slot) const { return op->Output(slot).index; }

  std::unique_ptr<OperatorBase> op;  // null if it could not be made; `problem` says why
  std::string problem;
  std::vector<Origin> members;  // several if fused, none if the planner added it
  // Dependencies that no slot shows.
  std::vector<ValueId> also_reads;
  std::vector<ValueId> also_writes;
  bool after_gate = false;
};

// The message, led by the user's ops and followed by the variables and where the op was created.
std::string ExplainFailure(const Node& node, const ShapeContext* values, std::string_view message);

// An op to add to a graph. An id of -1 leaves its position unbound.
struct NewOp {
  std::string type;
  std::map<std::string, std::vector<ValueId>> inputs;
  std::map<std::string, std::vector<ValueId>> outputs;
  Attributes attrs;
};

class Graph {
 public:
  Graph(const Program& program, int block) : site{&program, block} {}

  ValueId AddValue(const std::string& name, Value::Source source = Value::kComputed);
  // `info` is for ops that are not in the registry.
  Node MakeNode(const NewOp& spec, const OpInfo* info = nullptr) const;
  const VarDesc* Declaration(ValueId id) const {
    return site.program->FindVar(site.block, values[id].name);
  }
  const Tensor& tensor(ValueId id) const { return values[id].meta.tensor(); }
  // Sets the static shapes of the node's outputs. A failure that rests on guessed dims is left for
  // the run to confirm.
  void Infer(const Node& node);
  // Takes them from the program's declarations instead.
  void Guess(const Node& node);

  OpSite site;
  std::deque<Value> values;
  ShapeContext shapes;  // over the values' metas
  std::list<Node> nodes;
  std::vector<ValueId> inputs;   // in the order of the request
  std::vector<ValueId> results;  // likewise
  std::vector<ValueId> stores;   // the last value of each persistable variable that is written
};

// An OpInfo for an op that only the planner makes.
template <class Op>
const OpInfo* PrivateOp(const char* type) {
  static const OpInfo* const kInfo = [&] {
    auto* info = new OpInfo;
    info->type = type;
    info->create = []() -> std::unique_ptr<OperatorBase> { return std::make_unique<Op>(); };
    return info;
  }();
  return kInfo;
}

}  // namespace oarlock
