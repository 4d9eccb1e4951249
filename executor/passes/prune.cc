#include <algorithm>

#include "executor/passes/passes.h"

namespace oarlock {

void Prune(Graph& graph, bool keep_stores) {
  std::vector<bool> needed(graph.values.size());
  for (ValueId id : graph.results) needed[id] = true;
  for (ValueId id : graph.stores) needed[id] = needed[id] || keep_stores;
  std::vector<bool> written(graph.values.size());
  for (auto node = graph.nodes.end(); node != graph.nodes.begin();) {
    --node;
    const std::vector<ValueId> writes = node->Writes();
    // Nothing is known of an op that is missing, but one without outputs has some other purpose.
    const bool effect = node->op ? node->op->schema().side_effect : writes.empty();
    if (!effect && std::ranges::none_of(writes, [&](ValueId id) { return needed[id]; })) {
      node = graph.nodes.erase(node);
      continue;
    }
    if (node->op) {
      node->op->DropUses([&](const Use& use) {
        return use.spec->is_output && use.spec->optional && !needed[use.slot->index];
      });
    }
    for (ValueId id : node->Reads()) needed[id] = true;
    for (ValueId id : node->Writes()) written[id] = true;
  }
  std::erase_if(graph.stores, [&](ValueId id) { return !written[id]; });
}

}  // namespace oarlock
