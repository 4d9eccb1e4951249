// A typed graph as kernels see it. Nodes are numbered from 0, those of one type together. Each edge
// type has a list of edges for each node of its source type.
#pragma once

#include <cstdint>

#include "kernels/math/random.h"

namespace oarlock {

inline constexpr int32_t kNoNode = -1;

struct EdgeTypeLists {
  int32_t first_node;  // the sources are [first_node, end_node)
  int32_t end_node;
  int64_t first_list;
};

struct EdgeSpan {
  int64_t begin = 0;
  int64_t size = 0;
};

struct Adjacency {
  const EdgeTypeLists* types = nullptr;
  const int64_t* offsets = nullptr;  // of the lists, into the arrays below
  const int32_t* targets = nullptr;
  const float* weights = nullptr;  // null if the edges have none
  // The weights of a list so far, this edge's included. Null if all edges are equally likely.
  const double* reach = nullptr;

  OARLOCK_HD EdgeSpan EdgesOf(int64_t type, int64_t node) const {
    const EdgeTypeLists lists = types[type];
    if (node < lists.first_node || node >= lists.end_node) return {};
    const int64_t* bounds = offsets + lists.first_list + (node - lists.first_node);
    return {bounds[0], bounds[1] - bounds[0]};
  }

  // Draws an edge of `span` other than the `count` in `taken`, which are ascending and not all.
  OARLOCK_HD int64_t Draw(EdgeSpan span, const int64_t* taken, int64_t count, RandomStream random,
                          int64_t draw) const {
    const int64_t last = span.begin + span.size - 1;
    if (reach == nullptr) {
      int64_t edge = span.begin + static_cast<int64_t>(random.Below(draw, span.size - count));
      for (int64_t i = 0; i < count && taken[i] <= edge; ++i) ++edge;
      return edge;
    }
    double left = reach[last];
    for (int64_t i = 0; i < count; ++i) left -= weights[taken[i]];
    // A point on the line of the weights that are left, moved past those that are taken.
    double point = random.Uniform<double>(draw) * left;
    for (int64_t i = 0; i < count && reach[taken[i]] - weights[taken[i]] <= point; ++i) {
      point += weights[taken[i]];
    }
    int64_t edge = span.begin;
    for (int64_t high = last; edge < high;) {
      const int64_t middle = edge + (high - edge) / 2;
      if (reach[middle] <= point) {
        edge = middle + 1;
      } else {
        high = middle;
      }
    }
    // Rounding can land on a taken edge. The next free one stands in, or else the one before.
    for (int64_t i = 0; i < count; ++i) edge += taken[i] == edge ? 1 : 0;
    if (edge <= last) return edge;
    edge = last;
    for (int64_t i = count - 1; i >= 0 && taken[i] == edge; --i) --edge;
    return edge;
  }
};

}  // namespace oarlock
