// A graph in the memory of one device, and what is drawn from it. Results are on the host, and
// depend only on the graph, the seed and the pass.
#pragma once

#include <deque>

#include "kernels/graph/walks.h"
#include "operators/reader/graph_edges.h"

namespace oarlock {

// Nodes that a batch needs. Edges and `inverse` hold places in `nodes`.
struct Subgraph {
  struct Hop {
    int64_t centers;  // it starts from this many of `nodes`,
    int64_t reached;  // and its edges lie among this many
    std::vector<int64_t> sources;
    std::vector<int64_t> targets;
    std::vector<int64_t> type_ends;
    std::vector<float> weights;
  };

  std::vector<int64_t> nodes;
  std::vector<int64_t> inverse;
  std::vector<Hop> hops;
  std::vector<int64_t> degrees;  // [nodes, edge types]
};

class GraphSampler {
 public:
  // The first two arguments must outlive it.
  GraphSampler(const GraphSettings& settings, const EdgeStore& store, const DataOptions& options,
               uint64_t pass);

  // Walks are taken a chunk of start nodes at a time.
  int64_t chunks() const;
  // [walks, walk_length]
  std::vector<int32_t> Walks(int64_t chunk);
  void AppendPairs(int64_t chunk, std::vector<NodePair>& pairs);
  // The distinct ones of `nodes`, and their sampled neighbours.
  Subgraph Around(const std::vector<int64_t>& nodes, int64_t batch);

 private:
  enum class Purpose : uint8_t { kStarts, kWalks, kPairs, kNeighbors };

  RandomStream Random(Purpose purpose, uint64_t index = 0) const;
  void ListStarts();
  std::span<const int32_t> Walk(int64_t chunk);
  // The values where kernels can read them; null if there are none.
  template <class T>
  const T* Resident(const std::vector<T>& host);
  template <class T>
  std::vector<T> Fetch(const T* values, int64_t count);

  const GraphSettings& settings_;
  const EdgeStore& store_;
  RandomStream seeds_;
  std::shared_ptr<Device> device_;  // a stream of its own; null on the CPU
  Context context_;
  std::deque<Buffer> copies_;
  std::vector<WalkStart> starts_;
  Adjacency graph_;
  const int32_t* steps_;
  const uint8_t* node_types_;
  const uint8_t* excluded_;
};

}  // namespace oarlock
