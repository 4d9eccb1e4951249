#include <algorithm>
#include <set>

#include "executor/passes/passes.h"

namespace oarlock {
namespace {

class Importer {
 public:
  explicit Importer(Graph& graph)
      : graph_(graph), program_(*graph.site.program), block_(graph.site.block) {}

  void Run(const BlockRequest& request) {
    for (const auto& [name, prototype] : request.inputs) {
      const ValueId id = latest_[name] = graph_.AddValue(name, Value::kInput);
      graph_.values[id].meta = prototype;
      graph_.values[id].guessed = block_ != 0 && !Persistable(name);
      graph_.values[id].may_be_unset = block_ != 0;
      graph_.inputs.push_back(id);
      fed_.insert(name);
    }
    const std::vector<OpDesc>& ops = program_.blocks[block_].ops;
    for (int i = 0; i < std::ssize(ops); ++i) {
      if (!Skips(ops[i])) Add(ops[i], i);
    }
    for (const auto& result : request.results) graph_.results.push_back(Read(result.name));
    for (const auto& [name, id] : latest_) {
      const Value& value = graph_.values[id];
      if (value.source == Value::kComputed && Stored(name) && !fed_.contains(name))
        graph_.stores.push_back(id);
    }
  }

 private:
  bool Is(const std::string& name, VarKind kind) const {
    const VarDesc* var = program_.FindVar(block_, name);
    return var != nullptr && var->kind == kind;
  }
  bool Persistable(const std::string& name) const {
    const VarDesc* var = program_.FindVar(block_, name);
    return var != nullptr && (var->stored() || var->kind == VarKind::kReader);
  }
  bool Stored(const std::string& name) const { return block_ == 0 && Persistable(name); }

  bool Skips(const OpDesc& desc) const {
    const auto fed = [&](const std::string& name) { return fed_.contains(name); };
    return (block_ == 0 && (desc.type == "feed" || desc.type == "fetch")) ||
           (desc.type == "read" && std::ranges::any_of(desc.AllOutputs(), fed));
  }

  ValueId Read(const std::string& name) {
    if (latest_.contains(name)) return latest_[name];
    const bool array = Is(name, VarKind::kTensorArray);
    const ValueId id = latest_[name] = graph_.AddValue(name, array          ? Value::kComputed
                                                             : Stored(name) ? Value::kStored
                                                                            : Value::kMissing);
    if (array) {
      graph_.nodes.push_back(graph_.MakeNode({"create_array", {}, {{"Out", {id}}}}));
    } else if (const VarDesc* var = graph_.Declaration(id)) {
      graph_.values[id].meta = var->Prototype();
      graph_.values[id].guessed = !Stored(name);
    }
    return id;
  }

  ValueId Write(const std::string& name, Node& node) {
    const bool array = Is(name, VarKind::kTensorArray);
    const ValueId before = array ? Read(name) : -1;
    const ValueId id = graph_.AddValue(name);
    if (!name.empty()) latest_[name] = id;
    if (array) {
      node.also_reads.push_back(before);
      graph_.values[id].storage = graph_.values[before].storage;
      graph_.shapes.Bind(id, &graph_.values[graph_.values[id].storage].meta);
    }
    return id;
  }

  void Add(const OpDesc& desc, int index) {
    Node node;
    node.members = {{desc.type, block_, index}};
    try {
      node.members[0].callstack = desc.Attr<Names>("op_callstack", {});
      node.op = CreateOperator(desc, graph_.site);
    } catch (const Error& error) {
      node.problem = error.what();
      for (const std::string& name : desc.AllInputs()) node.also_reads.push_back(Read(name));
      for (const std::string& name : desc.AllOutputs()) {
        const ValueId id = Write(name, node);
        node.also_writes.push_back(id);
      }
    }
    if (node.op) {
      // An input that may be unset need not exist at all.
      node.op->DropUses([&](const Use& use) {
        return !use.spec->is_output && use.spec->may_be_unset && use.spec->optional &&
               !latest_.contains(use.variable) && !Stored(use.variable) &&
               !Is(use.variable, VarKind::kTensorArray);
      });
      for (const Use& use : node.op->inputs()) use.slot->index = Read(use.variable);
      for (const Use& use : node.op->outputs()) {
        use.slot->index = Write(use.variable, node);
        graph_.values[use.slot->index].may_be_unset = use.spec->may_be_unset;
      }
    }
    graph_.nodes.push_back(std::move(node));
  }

  Graph& graph_;
  const Program& program_;
  int block_;
  std::map<std::string, ValueId> latest_;
  std::set<std::string> fed_;
};

}  // namespace

void Import(Graph& graph, const BlockRequest& request) { Importer(graph).Run(request); }

}  // namespace oarlock
