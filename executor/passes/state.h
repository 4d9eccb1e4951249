#pragma once

#include <set>

#include "executor/passes/graph.h"

namespace oarlock {

// The stores that a run carries on to the next: those of variables that it also reads.
inline std::vector<ValueId> StateOf(const Graph& graph) {
  std::set<std::string_view> read;
  for (const Value& value : graph.values) {
    if (value.source == Value::kStored) read.insert(value.name);
  }
  std::vector<ValueId> state = graph.stores;
  std::erase_if(state, [&](ValueId id) {
    return !graph.values[id].meta.has_tensor() || !read.contains(graph.values[id].name);
  });
  return state;
}

}  // namespace oarlock
