#include "executor/runtime/inference_model.h"

#include <algorithm>
#include <set>

#include "executor/runtime/data_pass.h"
#include "framework/program/feed_fetch.h"

namespace oarlock {
namespace {

using NameSet = std::set<std::string>;

// The variables of an op, and those outside its sub-blocks that the ops inside them name.
NameSet Touched(const Program& program, const OpDesc& op, Names (OpDesc::*side)() const) {
  const Names own = (op.*side)();
  NameSet names(own.begin(), own.end());
  if (op.sub_block() < 0) return names;
  const BlockDesc& block = program.blocks[op.sub_block()];
  for (const OpDesc& inner : block.ops) {
    for (const std::string& name : Touched(program, inner, side)) {
      if (!block.vars.contains(name)) names.insert(name);
    }
  }
  return names;
}

bool IsForward(const OpDesc& op) {
  return (op.role() & (kRoleBackward | kRoleOptimize)) == 0 && op.type != "feed" &&
         op.type != "fetch" && op.type != "read";
}

class Pruner {
 public:
  Pruner(const Program& program, const Names& feeds)
      : from_(program), feeds_(feeds.begin(), feeds.end()) {}

  // Keeps the ops that `fetches` need. Returns the data that they read and none of them writes.
  NameSet KeepOps(const Names& fetches) {
    NameSet needed(fetches.begin(), fetches.end());
    const std::vector<OpDesc>& ops = from_.blocks[0].ops;
    NameSet maybe_written;
    for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
      const NameSet writes = Touched(from_, *op, &OpDesc::AllOutputs);
      const auto wanted = [&](auto& name) {
        return needed.contains(name) && !feeds_.contains(name);
      };
      if (!IsForward(*op) || std::ranges::none_of(writes, wanted)) continue;
      for (const std::string& name : writes) {
        Require(!feeds_.contains(name), Quoted(name), " cannot be fed: ", op->type,
                " writes it, and is needed for its other outputs");
        // A block may not run, and an array is written one element at a time.
        if (op->sub_block() >= 0 || !IsData(name)) {
          maybe_written.insert(name);
        } else {
          needed.erase(name);
        }
      }
      needed.merge(Touched(from_, *op, &OpDesc::AllInputs));
      kept_.push_back(*op);
    }
    std::ranges::reverse(kept_);
    const Names declared = DeclaredInputs(from_);
    for (const std::string& name : declared) maybe_written.erase(name);
    std::erase_if(needed,
                  [&](auto& name) { return !IsData(name) || maybe_written.contains(name); });
    return needed;
  }

  Program Build(const Names& feeds, const Names& fetches) {
    Program to{.version = from_.version, .op_versions = from_.op_versions};
    for (const Names& names : {feeds, fetches}) used_.insert(names.begin(), names.end());
    CopyOps(std::move(kept_), 0, to);
    for (const auto& [name, var] : from_.blocks[0].vars) {
      if (used_.contains(name)) to.blocks[0].vars[name] = var;
    }
    for (const std::string& name : feeds) to.blocks[0].vars[name].persistable = false;
    to.SetTestMode();
    AddFeedAndFetchOps(to, feeds, fetches);
    return to;
  }

 private:
  bool IsData(const std::string& name) const {
    const VarDesc* var = from_.FindVar(0, name);
    return var != nullptr && !var->persistable &&
           (var->kind == VarKind::kTensor || var->kind == VarKind::kSelectedRows);
  }

  // Sub-blocks get new indices, since those of gradients and of dropped ops go.
  void CopyOps(std::vector<OpDesc> ops, int block, Program& to) {
    for (OpDesc& op : ops) {
      for (const Names& names : {op.AllInputs(), op.AllOutputs()}) {
        used_.insert(names.begin(), names.end());
      }
      if (op.sub_block() < 0) continue;
      const BlockDesc& body = from_.blocks[op.sub_block()];
      const int index = static_cast<int>(to.blocks.size());
      to.blocks.push_back({.parent = block, .vars = body.vars});
      op.attrs["sub_block"] = Attribute::BlockIndex(index);
      CopyOps(body.ops, index, to);
    }
    to.blocks[block].ops = std::move(ops);
  }

  const Program& from_;
  NameSet feeds_;
  NameSet used_;
  std::vector<OpDesc> kept_;
};

}  // namespace

Program PruneForInference(const Program& program, const Names& feeds, const Names& fetches) {
  Require(!fetches.empty(), "the program has no fetch ops, so its outputs must be named");
  for (const Names& names : {feeds, fetches}) {
    NameSet seen;
    for (const std::string& name : names) {
      Require(program.FindVar(0, name) != nullptr, "the program has no variable ", Quoted(name));
      Require(seen.insert(name).second, Quoted(name), " is named twice");
    }
  }
  Pruner pruner(program, feeds);
  NameSet inputs = pruner.KeepOps(fetches);
  Names ordered = feeds;
  for (const std::string& name : feeds) inputs.erase(name);
  if (feeds.empty()) {
    for (const std::string& name : UnwrittenInputs(program)) {
      if (inputs.erase(name) > 0) ordered.push_back(name);
    }
  }
  Names lacking;
  std::ranges::transform(inputs, std::back_inserter(lacking), Quoted);
  Require(lacking.empty(), "the outputs also need ", Join(lacking),
          ", which no forward op computes from the inputs");
  return pruner.Build(ordered, fetches);
}

}  // namespace oarlock
