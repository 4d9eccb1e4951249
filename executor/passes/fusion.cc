#include "executor/passes/fusion.h"

#include <algorithm>

namespace oarlock {
namespace {

Node* IfOfType(Node* node, std::initializer_list<std::string_view> types) {
  const bool wanted =
      node != nullptr && (types.size() == 0 || std::ranges::count(types, node->op->type()) > 0);
  return wanted ? node : nullptr;
}

std::set<ValueId> Flatten(const std::vector<NewOp>& ops, decltype(NewOp::inputs) NewOp::* side) {
  std::set<ValueId> all;
  for (const NewOp& op : ops) {
    for (const auto& [slot, ids] : op.*side) all.insert(ids.begin(), ids.end());
  }
  all.erase(-1);
  return all;
}

}  // namespace

Rewriter::Rewriter(Graph& graph, const KernelPolicy& policy) : graph_(graph), policy_(policy) {
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    position_[&*node] = std::ssize(entry_);
    entry_[&*node] = node;
    Index(*node);
  }
  kept_.resize(graph.values.size());
  for (ValueId id : graph.results) kept_[id] = true;
  for (ValueId id : graph.stores) kept_[id] = true;
}

void Rewriter::Index(Node& node) {
  producer_.resize(graph_.values.size());
  readers_.resize(graph_.values.size());
  kept_.resize(graph_.values.size());
  for (ValueId id : node.Writes()) producer_[id] = &node;
  for (ValueId id : node.Reads()) readers_[id].push_back(&node);
}

Node* Rewriter::Producer(ValueId id, std::initializer_list<std::string_view> types) const {
  return id < 0 ? nullptr : IfOfType(producer_[id], types);
}

Node* Rewriter::OnlyReader(ValueId id, std::initializer_list<std::string_view> types) const {
  return id >= 0 && readers_[id].size() == 1 && !kept_[id] ? IfOfType(readers_[id][0], types)
                                                           : nullptr;
}

std::optional<Dims> Rewriter::DimsOf(ValueId id) const {
  if (id < 0 || graph_.values[id].guessed || !graph_.values[id].meta.Is<Tensor>())
    return std::nullopt;
  return graph_.tensor(id).dims();
}

bool Rewriter::Allowed(const Node& member) const {
  const OperatorBase& op = *member.op;
  const Schema& schema = op.schema();
  return !op.info().overridden() && !policy_.forced.contains(op.type()) && !schema.side_effect &&
         !schema.optimizer && member.also_reads.empty() && op.desc().role() != kRoleLoss;
}

bool Rewriter::Fuse(const std::vector<Node*>& members, const std::vector<NewOp>& replacement) {
  const std::set<const Node*> inside(members.begin(), members.end());
  const std::set<ValueId> written = Flatten(replacement, &NewOp::outputs);
  const auto earlier = [&](const Node* a, const Node* b) {
    return position_.at(a) < position_.at(b);
  };
  // It goes before the last member, or before the first other reader of its outputs.
  const Node* before = *std::ranges::max_element(members, earlier);
  for (const Node* member : members) {
    if (!Allowed(*member)) return false;
    for (ValueId id : member->Writes()) {
      if (kept_[id] && !written.contains(id)) return false;
      for (const Node* reader : readers_[id]) {
        if (inside.contains(reader)) continue;
        if (!written.contains(id)) return false;
        if (!earlier(before, reader)) before = reader;
      }
    }
  }
  for (ValueId id : Flatten(replacement, &NewOp::inputs)) {
    const Node* producer =
        id < std::ssize(producer_) && !written.contains(id) ? producer_[id] : nullptr;
    if (producer != nullptr && (inside.contains(producer) || !earlier(producer, before)))
      return false;
  }

  std::vector<Node*> ordered = members;
  std::ranges::stable_sort(ordered, earlier);
  ordered.erase(std::ranges::unique(ordered).begin(), ordered.end());
  std::vector<Origin> origins;
  std::set<int> seen;
  for (const Node* member : ordered) {
    for (const Origin& origin : member->members) {
      if (seen.insert(origin.index).second) origins.push_back(origin);
    }
  }
  // Of the ops that share a position, any might be a reader.
  auto place = entry_.at(before);
  while (place != graph_.nodes.begin() && !earlier(&*std::prev(place), before)) --place;
  for (const NewOp& spec : replacement) {
    const auto node = graph_.nodes.insert(place, graph_.MakeNode(spec));
    node->members = origins;
    position_[&*node] = position_.at(before);
    entry_[&*node] = node;
    if (std::ranges::any_of(node->Writes(), [&](ValueId id) {
          return id >= std::ssize(producer_) || producer_[id] == nullptr;
        }))
      graph_.Infer(*node);
    Index(*node);
  }
  std::set<ValueId> read;
  for (Node* member : ordered) {
    for (ValueId id : member->Reads()) read.insert(id);
    for (ValueId id : member->Writes()) {
      if (producer_[id] == member) producer_[id] = nullptr;
    }
    removed_.splice(removed_.end(), graph_.nodes, entry_.extract(member).mapped());
  }
  for (ValueId id : read)
    std::erase_if(readers_[id], [&](const Node* reader) { return inside.contains(reader); });
  return true;
}

void Rewriter::Visit(void (*match)(Rewriter&, Node&)) {
  std::vector<Node*> nodes;
  for (Node& node : graph_.nodes) nodes.push_back(&node);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (entry_.contains(*node)) match(*this, **node);
  }
}

std::vector<Fusion>& Fusions() {
  static auto* const fusions = new std::vector<Fusion>;
  return *fusions;
}

void AddFusion(Fusion fusion) {
  fusion.plugin = LoadingLibrary();
  Fusions().push_back(std::move(fusion));
  std::ranges::stable_sort(Fusions(), {}, [](const Fusion& f) {
    return std::tuple(f.plugin.empty(), !f.of_gradients, f.of_fused_ops);
  });
}

void ApplyFusions(Graph& graph, const KernelPolicy& policy, const std::set<std::string>& disabled) {
  Rewriter rewriter(graph, policy);
  for (const Fusion& fusion : Fusions()) {
    if (!disabled.contains(fusion.name)) rewriter.Visit(fusion.match);
  }
}

}  // namespace oarlock
