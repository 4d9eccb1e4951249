#pragma once

#include <algorithm>

#include "executor/passes/graph.h"

namespace oarlock {

// The stores that a run carries on to the next: those of variables that it also reads.
inline std::vector<ValueId> StateOf(const Graph& graph) {
  std::vector<ValueId> state = graph.stores;
  std::erase_if(state, [&](ValueId id) {
    const Value& stored = graph.values[id];
    return !stored.meta.has_tensor() || std::ranges::none_of(graph.values, [&](const Value& value) {
      return value.source == Value::kStored && value.name == stored.name;
    });
  });
  return state;
}

}  // namespace oarlock
