// Samples the neighbours of some nodes, and numbers the distinct nodes of the result. Results are
// in scratch memory, and are the same on every device and at every thread count.
#pragma once

#include "kernels/graph/adjacency.h"
#include "kernels/sparse/group_ids.h"

namespace oarlock {

struct DistinctNodes {
  int64_t count;
  const int64_t* nodes;    // in order of first appearance
  const int64_t* inverse;  // for each node given, its place among those
};

DistinctNodes FindDistinctNodes(Context& context, const int64_t* nodes, int64_t count);

// The edges come by type, and within a type by centre.
struct SampledHop {
  DistinctNodes reached;  // the centres, then the neighbours that are new
  int64_t edges;
  const int64_t* neighbors;  // places in `reached`
  const int64_t* centers;    // likewise
  const float* weights;      // null if the graph has none
  const int64_t* type_ends;  // for each edge type, the number of edges up to its last
};

// Takes up to `most` edges of each type from each of the distinct `centers`, none of them twice.
SampledHop SampleHop(Context& context, const Adjacency& graph, int64_t types,
                     const int64_t* centers, int64_t count, int64_t most, RandomStream random);

// [count, types]
const int64_t* CountDegrees(Context& context, const Adjacency& graph, int64_t types,
                            const int64_t* nodes, int64_t count);

struct MarkFirstNodes {
  IdGroups groups;
  int64_t* marks;

  OARLOCK_HD void operator()(int64_t group) const {
    marks[groups.members[groups.offsets[group]]] = 1;
  }
};

struct NumberNodes {
  IdGroups groups;
  const int64_t* places;  // the scanned marks
  int64_t* nodes;
  int64_t* inverse;

  OARLOCK_HD void operator()(int64_t group) const {
    const int64_t place = places[groups.members[groups.offsets[group]]];
    nodes[place] = groups.ids[group];
    for (int64_t i = groups.offsets[group]; i < groups.offsets[group + 1]; ++i) {
      inverse[groups.members[i]] = place;
    }
  }
};

struct CountNodeEdges {
  int64_t width;  // the number of nodes
  Adjacency graph;
  const int64_t* nodes;
  int64_t most;
  int64_t type_step;  // in `counts`
  int64_t node_step;
  int64_t* counts;

  OARLOCK_HD void operator()(int64_t type, int64_t i) const {
    const int64_t degree = graph.EdgesOf(type, nodes[i]).size;
    counts[type * type_step + i * node_step] = degree < most ? degree : most;
  }
};

struct DrawNeighbors {
  int64_t width;  // the number of centres
  Adjacency graph;
  const int64_t* nodes;
  const int64_t* offsets;  // the scanned counts
  RandomStream random;
  int64_t* neighbors;
  int64_t* centers;
  float* weights;
  int64_t* type_ends;

  OARLOCK_HD void operator()(int64_t type, int64_t center) const {
    const int64_t first = offsets[type * width + center];
    const int64_t count = offsets[type * width + center + 1] - first;
    if (center == width - 1) type_ends[type] = first + count;
    const EdgeSpan span = graph.EdgesOf(type, nodes[center]);
    int64_t* taken = neighbors + first;  // edges at first, kept ascending
    for (int64_t i = 0; i < count; ++i) {
      const int64_t edge =
          count == span.size ? span.begin + i : graph.Draw(span, taken, i, random, first + i);
      int64_t at = i;
      for (; at > 0 && taken[at - 1] > edge; --at) taken[at] = taken[at - 1];
      taken[at] = edge;
    }
    for (int64_t i = 0; i < count; ++i) {
      centers[first + i] = center;
      if (weights != nullptr) weights[first + i] = graph.weights[taken[i]];
      taken[i] = graph.targets[taken[i]];
    }
  }
};

}  // namespace oarlock
