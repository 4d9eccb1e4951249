// Random walks along meta-paths, and the pairs of nodes that lie close together on them.
#pragma once

#include "kernels/graph/adjacency.h"

namespace oarlock {

struct WalkStart {
  int32_t node;
  int32_t path;
};

// A walk that reaches a node with no edge of the next type ends in kNoNode.
struct TakeWalks {
  Adjacency graph;
  const WalkStart* starts;
  const int32_t* steps;  // for each path, the edge types of its `length` - 1 steps
  int64_t walks_per_start;
  int64_t length;
  RandomStream random;
  int64_t first_walk;  // among all of the pass, so that chunks do not change the draws
  int32_t* walks;      // [count, length]

  OARLOCK_HD void operator()(int64_t walk) const {
    const WalkStart start = starts[walk / walks_per_start];
    int32_t* nodes = walks + walk * length;
    nodes[0] = start.node;
    for (int64_t i = 1; i < length; ++i) {
      const EdgeSpan edges = graph.EdgesOf(steps[start.path * (length - 1) + i - 1], nodes[i - 1]);
      const int64_t draw = (first_walk + walk) * length + i;
      nodes[i] =
          edges.size == 0 ? kNoNode : graph.targets[graph.Draw(edges, nullptr, 0, random, draw)];
    }
  }
};

struct NodePair {
  int32_t first;
  int32_t second;
};

// Every (position, distance) of every walk is a candidate. They are taken in rounds, one of each
// walk, and each walk starts at a random one, so that a batch holds unrelated pairs.
struct PairCandidates {
  const int32_t* walks;
  int64_t count;  // of walks
  int32_t length;
  int32_t window;
  RandomStream random;
  const uint8_t* node_types;
  const uint8_t* excluded;  // [types, types]; null if no pair is
  int32_t type_count;

  OARLOCK_HD int32_t rounds() const { return 2 * window * length; }

  // `first` is kNoNode if the candidate is no pair.
  OARLOCK_HD NodePair At(int64_t round, int64_t walk) const {
    auto candidate = static_cast<int32_t>(round + random.Below(walk, rounds()));
    if (candidate >= rounds()) candidate -= rounds();
    const int32_t position = candidate % length;
    const int32_t distance = candidate / length - window;
    const int32_t other = position + distance + (distance >= 0 ? 1 : 0);
    if (other < 0 || other >= length) return {kNoNode, kNoNode};
    const NodePair pair{walks[walk * length + position], walks[walk * length + other]};
    const bool kept =
        pair.first != kNoNode && pair.second != kNoNode &&
        (excluded == nullptr ||
         excluded[node_types[pair.first] * type_count + node_types[pair.second]] == 0);
    return kept ? pair : NodePair{kNoNode, kNoNode};
  }
};

struct MarkWindowPairs {
  int64_t width;  // the number of walks
  PairCandidates candidates;
  int64_t* marks;

  OARLOCK_HD void operator()(int64_t round, int64_t walk) const {
    marks[round * width + walk] = candidates.At(round, walk).first != kNoNode ? 1 : 0;
  }
};

struct WriteWindowPairs {
  int64_t width;
  PairCandidates candidates;
  const int64_t* places;  // the scanned marks
  NodePair* pairs;

  OARLOCK_HD void operator()(int64_t round, int64_t walk) const {
    const int64_t* place = places + round * width + walk;
    if (place[1] > place[0]) pairs[place[0]] = candidates.At(round, walk);
  }
};

// The pairs, in scratch memory. On a device this waits for their number.
inline std::span<const NodePair> WindowPairs(Context& context, const PairCandidates& candidates) {
  const int64_t total = candidates.count * candidates.rounds();
  auto* places = context.Scratch<int64_t>(total + 1);
  context.Zero(places + total, 1);
  context.ForEach(total, MarkWindowPairs{candidates.count, candidates, places}, 16);
  context.ExclusiveScan(places, total + 1);
  const int64_t count = context.Download(places + total);
  auto* pairs = context.Scratch<NodePair>(count);
  context.ForEach(total, WriteWindowPairs{candidates.count, candidates, places, pairs}, 16);
  return {pairs, static_cast<size_t>(count)};
}

}  // namespace oarlock
