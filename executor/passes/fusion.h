// Fusions replace several ops by fewer. A pattern says what could be replaced; Rewriter::Fuse alone
// decides whether that is allowed. A source file, in a plug-in too, adds a pattern with
//
//   OARLOCK_REGISTER(r) { AddFusion({"name", &Match}); }
#pragma once

#include <set>
#include <unordered_map>

#include "executor/passes/graph.h"

namespace oarlock {

class Rewriter {
 public:
  Rewriter(Graph& graph, const KernelPolicy& policy);

  Graph& graph() const { return graph_; }
  bool on_host() const { return policy_.backend == nullptr; }
  // The op that writes a value, if it is of one of these types. Null otherwise, or for id -1.
  Node* Producer(ValueId id, std::initializer_list<std::string_view> types = {}) const;
  // The only op that reads a value, if it is of one of these types.
  Node* OnlyReader(ValueId id, std::initializer_list<std::string_view> types = {}) const;
  std::vector<Node*> Readers(ValueId id) const { return readers_[id]; }
  // Static dims, if the value is a dense tensor and they are not guessed.
  std::optional<Dims> DimsOf(ValueId id) const;

  // Replaces `members` by `replacement`, which must write each of their outputs that anything else
  // uses, and may write values that the pattern has just added. Refuses, changing nothing, if it
  // does not; if a member has side effects, a plug-in's kernel or a forced one; or if there is no
  // place in the order for it.
  bool Fuse(const std::vector<Node*>& members, const std::vector<NewOp>& replacement);

  // Calls `match` for each op that is still there, last first.
  void Visit(void (*match)(Rewriter&, Node&));

 private:
  bool Allowed(const Node& member) const;
  void Index(Node& node);

  Graph& graph_;
  const KernelPolicy& policy_;
  std::vector<Node*> producer_;
  std::vector<std::vector<Node*>> readers_;
  std::vector<bool> kept_;                             // results and stores
  std::unordered_map<const Node*, int64_t> position_;  // fused ops share that of a neighbour
  std::unordered_map<const Node*, std::list<Node>::iterator> entry_;
  std::list<Node> removed_;
};

struct Fusion {
  std::string name;  // for --disable_fusion; several patterns may share one
  void (*match)(Rewriter& rewriter, Node& node) = nullptr;
  // Gradient patterns run first, since gradient ops keep the forward values in use.
  bool of_gradients = false;
  // Those that build on what other patterns made run last.
  bool of_fused_ops = false;
  std::string plugin;
};

// A plug-in's patterns are tried before the built-in ones.
void AddFusion(Fusion fusion);
std::vector<Fusion>& Fusions();

void ApplyFusions(Graph& graph, const KernelPolicy& policy, const std::set<std::string>& disabled);

}  // namespace oarlock
