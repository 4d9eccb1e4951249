#include "kernels/graph/neighbors.h"

namespace oarlock {

DistinctNodes FindDistinctNodes(Context& context, const int64_t* nodes, int64_t count) {
  const IdGroups groups = GroupIds(context, nodes, count);
  auto* places = context.Scratch<int64_t>(count);
  auto* distinct = context.Scratch<int64_t>(groups.count);
  auto* inverse = context.Scratch<int64_t>(count);
  context.Zero(places, count);
  context.ForEach(groups.count, MarkFirstNodes{groups, places});
  context.ExclusiveScan(places, count);
  context.ForEach(groups.count, NumberNodes{groups, places, distinct, inverse});
  return {groups.count, distinct, inverse};
}

SampledHop SampleHop(Context& context, const Adjacency& graph, int64_t types,
                     const int64_t* centers, int64_t count, int64_t most, RandomStream random) {
  const int64_t lists = types * count;
  auto* offsets = context.Scratch<int64_t>(lists + 1);
  context.Zero(offsets + lists, 1);
  context.ForEach(lists, CountNodeEdges{count, graph, centers, most, count, 1, offsets});
  context.ExclusiveScan(offsets, lists + 1);
  const int64_t edges = context.Download(offsets + lists);
  auto* nodes = context.Scratch<int64_t>(count + edges);
  auto* owners = context.Scratch<int64_t>(edges);
  auto* type_ends = context.Scratch<int64_t>(types);
  float* weights = graph.weights != nullptr ? context.Scratch<float>(edges) : nullptr;
  context.Copy(nodes, centers, count);
  context.ForEach(lists,
                  DrawNeighbors{count, graph, centers, offsets, random, nodes + count, owners,
                                weights, type_ends},
                  16 * most);
  const DistinctNodes reached = FindDistinctNodes(context, nodes, count + edges);
  return {reached, edges, reached.inverse + count, owners, weights, type_ends};
}

const int64_t* CountDegrees(Context& context, const Adjacency& graph, int64_t types,
                            const int64_t* nodes, int64_t count) {
  auto* degrees = context.Scratch<int64_t>(types * count);
  context.ForEach(types * count, CountNodeEdges{count, graph, nodes, INT64_MAX, 1, types, degrees});
  return degrees;
}

}  // namespace oarlock
