#include "framework/op/block.h"

#include <absl/cleanup/cleanup.h>

#include <set>

#include "framework/op/registry.h"

namespace oarlock {
namespace {

Dataflow Analyze(const Program& program, int block) {
  Dataflow flow;
  std::set<std::string> seen;
  std::set<std::string> written;
  const auto read = [&](const std::string& name) {
    if (seen.insert(name).second) flow.reads.push_back(name);
  };
  for (const OpDesc& desc : program.blocks[block].ops) {
    Names inputs = desc.AllInputs();
    Names outputs = desc.AllOutputs();
    if (desc.sub_block() >= 0 && Registry::Get().Find(desc.type) != nullptr) {
      const auto op = CreateOperator(desc, {&program, block});
      inputs.clear();
      outputs.clear();
      for (const Use& use : op->inputs()) inputs.push_back(use.variable);
      for (const Use& use : op->outputs()) outputs.push_back(use.variable);
      std::erase(outputs, "");
    }
    for (const std::string& name : inputs) read(name);
    for (const std::string& name : outputs) {
      const VarDesc* var = program.FindVar(block, name);
      if (var != nullptr && var->kind == VarKind::kTensorArray) read(name);
      seen.insert(name);
      if (written.insert(name).second) flow.writes.push_back(name);
    }
  }
  return flow;
}

}  // namespace

// An op asks for its own blocks as it is made, and a gradient op for two. So answers are kept until
// the outermost call returns.
Dataflow AnalyzeBlock(const Program& program, int block) {
  thread_local std::map<int, Dataflow> known;
  thread_local std::set<int> open;
  if (const auto found = known.find(block); found != known.end()) return found->second;
  Require(open.size() <= size_t{2} * kMaxBlockDepth,
          "blocks and their gradients nest deeper than the limit of ", kMaxBlockDepth);
  Require(open.insert(block).second, "block ", block, " holds its own gradient");
  const absl::Cleanup leave = [&] {
    open.erase(block);
    if (open.empty()) known.clear();
  };
  Dataflow flow = Analyze(program, block);
  known[block] = flow;
  return flow;
}

}  // namespace oarlock
