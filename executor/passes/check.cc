#include <set>

#include "executor/passes/passes.h"

namespace oarlock {
namespace {

class Checker {
 public:
  Checker(Graph& graph, const KernelPolicy& policy) : graph_(graph), policy_(policy) {}

  Names Run() {
    for (const Node& node : graph_.nodes) {
      for (ValueId id : node.Reads())
        CheckSource(id, node.members.empty() ? "the plan" : Cat(node.members[0]));
      if (!node.op) {
        Report(node.members[0].type + node.problem, ExplainFailure(node, nullptr, node.problem));
        graph_.Guess(node);
      } else if (dynamic_cast<const BlockOperator*>(node.op.get()) != nullptr) {
        FindMissingOps(node.op->desc().sub_block());
        graph_.Guess(node);  // until the block is compiled
      } else {
        CheckOp(node);
      }
    }
    for (ValueId id : graph_.results) CheckSource(id, "a fetch");
    return problems_;
  }

 private:
  // Once for each key.
  void Report(const std::string& key, std::string problem) {
    if (reported_.insert(key).second) problems_.push_back(std::move(problem));
  }

  void CheckSource(ValueId id, const std::string& reader) {
    const Value& value = graph_.values[id];
    if (value.source != Value::kMissing && value.source != Value::kStored) return;
    const VarDesc* declared = graph_.Declaration(id);
    const std::string cause = declared == nullptr              ? "the program has no such variable"
                              : !declared->unsupported.empty() ? declared->unsupported
                              : value.source == Value::kMissing
                                  ? "it is not fed, and no op before writes it"
                                  : "";
    if (!cause.empty())
      Report(value.name, Cat(reader, " needs ", Quoted(value.name), ", but ", cause));
  }

  void FindMissingOps(int block) {
    const std::vector<OpDesc>& ops = graph_.site.program->blocks[block].ops;
    for (int i = 0; i < std::ssize(ops); ++i) {
      try {
        CreateOperator(ops[i], {graph_.site.program, block});
        if (ops[i].sub_block() >= 0) FindMissingOps(ops[i].sub_block());
      } catch (const Error& error) {
        Report(ops[i].type + error.what(), Cat(Origin{ops[i].type, block, i}, ": ", error.what()));
      }
    }
  }

  void CheckOp(const Node& node) {
    try {
      for (ValueId id : node.Writes()) {
        const VarDesc* declared = graph_.Declaration(id);
        if (declared == nullptr || declared->unsupported.empty()) continue;
        Fail("it writes ", Quoted(graph_.values[id].name), ", but ", declared->unsupported);
      }
      graph_.Infer(node);
      const auto* op = dynamic_cast<const OperatorWithKernel*>(node.op.get());
      // A guessed type may be wrong too; planning finds the real one.
      const auto guessed = [&](ValueId id) { return graph_.values[id].guessed; };
      if (op != nullptr && std::ranges::none_of(node.Reads(), guessed))
        ChooseKernel(*op, graph_.shapes, policy_);
    } catch (const Error& error) {
      Report(node.op->type() + error.what(), ExplainFailure(node, &graph_.shapes, error.what()));
      graph_.Guess(node);
    }
  }

  Graph& graph_;
  const KernelPolicy& policy_;
  std::set<std::string> reported_;
  Names problems_;
};

}  // namespace

void Check(Graph& graph, const KernelPolicy& policy) {
  const Names problems = Checker(graph, policy).Run();
  if (problems.size() == 1) Fail(problems[0]);
  Require(problems.empty(), "the program has ", problems.size(), " problems:\n- ",
          Join(problems, "\n- "));
}

}  // namespace oarlock
