#include "executor/passes/ranks.h"

#include <algorithm>
#include <set>

#include "executor/passes/rank_steps.h"
#include "executor/passes/state.h"
#include "framework/base/communicator.h"

namespace oarlock {
namespace {

enum class Kind : uint8_t { kSame, kOwnRows, kPartOfSum };

// "w" for "w@GRAD@RENAME@0"; empty for what is no gradient.
std::string ForwardName(const std::string& name) {
  const size_t suffix = name.find(kGradSuffix);
  return suffix == std::string::npos ? "" : name.substr(0, suffix);
}

class Spreader {
 public:
  explicit Spreader(Graph& graph) : graph_(graph), state_(StateOf(graph)) {}

  void Run() {
    for (next_ = graph_.nodes.begin(); next_ != graph_.nodes.end();) {
      const auto node = next_;
      Visit(*node);
      next_ = std::next(node);
      for (Node& cut : cuts_) graph_.nodes.insert(next_, std::move(cut));
      cuts_.clear();
    }
    for (auto* ids : {&graph_.results, &graph_.stores}) {
      for (ValueId& id : *ids) id = Summed(id);
    }
  }

 private:
  struct Gathered {
    ValueId own;
    ValueId all;
    ValueId range;
  };

  const std::string& NameOf(ValueId id) const { return graph_.values[id].name; }
  bool IsState(ValueId id) const { return std::ranges::count(state_, id) > 0; }
  bool Grows(ValueId id) const {
    const Variable& meta = graph_.shapes.variable({id});
    return meta.has_tensor() && !meta.tensor().dims().known();
  }
  bool IsBatch(ValueId id) { return kinds_[id] == Kind::kOwnRows && Grows(id); }

  ValueId Twin(ValueId id) {
    const ValueId twin = graph_.AddValue(NameOf(id));
    graph_.values[twin].meta = graph_.values[id].meta;
    graph_.values[twin].guessed = graph_.values[id].guessed;
    return twin;
  }

  void Insert(Node node) {
    graph_.Infer(node);
    graph_.nodes.insert(next_, std::move(node));
  }

  ValueId Summed(ValueId id) {
    if (kinds_[id] != Kind::kPartOfSum) return id;
    if (summed_.contains(id)) return summed_[id];
    const ValueId travelling = Twin(id);
    const ValueId ticket = graph_.AddValue("");
    const ValueId sum = Twin(id);
    Insert(graph_.MakeNode(
        {kStartSum, {{"X", {id}}}, {{"Out", {travelling}}, {"Ticket", {ticket}}}}, StartSumOp()));
    Insert(graph_.MakeNode(
        {"finish_sum", {{"X", {travelling}}, {"Ticket", {ticket}}}, {{"Out", {sum}}}},
        FinishSumOp()));
    return summed_[id] = sum;
  }

  const Gathered& Gather(ValueId id) {
    if (gathered_.contains(id)) return gathered_[id];
    const Gathered& rows = gathered_[id] = {id, Twin(id), graph_.AddValue("")};
    Insert(graph_.MakeNode(
        {"gather_ranks", {{"X", {id}}}, {{"Out", {rows.all}}, {"Range", {rows.range}}}},
        GatherRanksOp()));
    return rows;
  }

  bool NeedsWholeBatch(const Node& node) {
    const OperatorBase& op = *node.op;
    const auto reads_batch = [&](const Use& use) {
      return !use.spec->shape_only && IsBatch(use.slot->index);
    };
    if (op.is_gradient()) {
      // With slots, data_norm counts a batch as one row.
      if (op.type() == "data_norm_grad" && op.desc().Attr<int64_t>("slot_dim", -1) > 0) return true;
      return std::ranges::any_of(op.inputs(), [&](const Use& use) {
        return whole_.contains({op.type(), ForwardName(NameOf(use.slot->index))});
      });
    }
    if (dynamic_cast<const OperatorWithKernel*>(&op) == nullptr || op.schema().optimizer ||
        std::ranges::none_of(op.inputs(), reads_batch))
      return false;
    const std::vector<ValueId> writes = node.Writes();
    if (writes.empty()) return false;
    // bce_loss refuses a NaN, which all ranks must notice together.
    return op.type() == "bce_loss" ||
           std::ranges::any_of(writes, [&](ValueId id) { return IsState(id); }) ||
           std::ranges::none_of(writes, [&](ValueId id) { return Grows(id); });
  }

  void RunOnWholeBatch(Node& node) {
    std::map<std::string, Gathered> by_gradient;
    std::optional<Gathered> first;
    for (const Use& use : node.op->inputs()) {
      if (!IsBatch(use.slot->index)) continue;
      const Gathered& rows = Gather(use.slot->index);
      by_gradient.emplace(GradName(use.spec->name), rows);
      if (!first) first = rows;
      use.slot->index = rows.all;
    }
    for (const Use& use : node.op->outputs()) {
      const ValueId id = use.slot->index;
      whole_.emplace(node.op->type() + "_grad", NameOf(id));
      if (!first || !Grows(id) || graph_.values[id].meta.Is<SelectedRows>() || IsState(id))
        continue;
      const Gathered& rows =
          by_gradient.contains(use.spec->name) ? by_gradient[use.spec->name] : *first;
      use.slot->index = Twin(id);
      cuts_.push_back(graph_.MakeNode(
          {"own_rows",
           {{"X", {use.slot->index}}, {"Like", {rows.own}}, {"Range", {rows.range}}},
           {{"Out", {id}}}},
          OwnRowsOp()));
      Mark(id, Kind::kOwnRows);
    }
  }

  void Mark(ValueId id, Kind kind) {
    kinds_[id] = kind;
    if (kind == Kind::kOwnRows) from_rows_.insert(NameOf(id));
  }

  // Paddle's own all-reduce finds a gradient that is the same everywhere, so nothing need travel.
  bool SumsAgain(Node& node) {
    const std::vector<ValueId> reads = node.Reads();
    if (node.op->type() != "c_allreduce_sum" || reads.size() != 1 || node.Writes().empty() ||
        kinds_[reads[0]] != Kind::kSame || ForwardName(NameOf(reads[0])).empty())
      return false;
    Node scale = graph_.MakeNode({"scale",
                                  {{"X", reads}},
                                  {{"Out", node.Writes()}},
                                  {{"scale", static_cast<float>(RankCount())}}});
    node.op = std::move(scale.op);
    return true;
  }

  void Visit(Node& node) {
    OperatorBase& op = *node.op;
    const auto is = [&](Kind kind) {
      return [this, kind](ValueId id) { return kinds_[id] == kind; };
    };
    if (op.type() == "sum" && std::ranges::all_of(node.Reads(), is(Kind::kPartOfSum)))
      return Mark(op.Output("Out").index, Kind::kPartOfSum);
    for (const Use& use : op.inputs()) use.slot->index = Summed(use.slot->index);
    if (SumsAgain(node)) return;
    if (op.type() != "read" && std::ranges::none_of(node.Reads(), is(Kind::kOwnRows))) return;
    if (NeedsWholeBatch(node)) return RunOnWholeBatch(node);
    for (const ValueId id : node.Writes()) {
      // An update of a rank's own rows of a table advances the same counters everywhere.
      if (op.schema().optimizer && IsState(id)) continue;
      const std::string forward = ForwardName(NameOf(id));
      const bool part =
          !forward.empty() && !from_rows_.contains(forward) && graph_.values[id].meta.has_tensor();
      Mark(id, part ? Kind::kPartOfSum : Kind::kOwnRows);
      const bool loss = op.desc().role() == kRoleLoss && id == node.Writes()[0] && !Grows(id);
      if (part || !(loss || IsState(id))) continue;
      Fail(ExplainFailure(node, nullptr,
                          Cat(Quoted(NameOf(id)),
                              " would differ from rank to rank, so this program cannot be "
                              "distributed; it must come from the batch through an op such as mean "
                              "or reduce_sum")));
    }
  }

  Graph& graph_;
  const std::vector<ValueId> state_;
  std::list<Node>::iterator next_;
  std::vector<Node> cuts_;  // to follow the node being visited
  std::map<ValueId, Kind> kinds_;
  std::set<std::string> from_rows_;
  std::set<std::pair<std::string, std::string>> whole_;  // a gradient op, and its forward output
  std::map<ValueId, ValueId> summed_;
  std::map<ValueId, Gathered> gathered_;
};

}  // namespace

void SpreadOverRanks(Graph& graph) { Spreader(graph).Run(); }

void StartSumsEarly(Graph& graph) {
  std::map<ValueId, std::list<Node>::iterator> writers;
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    const auto node = next++;
    for (const ValueId id : node->Writes()) writers[id] = node;
    if (node->op->type() == kStartSum)
      graph.nodes.splice(std::next(writers.at(node->Reads()[0])), graph.nodes, node);
  }
}

}  // namespace oarlock
