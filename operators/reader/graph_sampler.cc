#include "operators/reader/graph_sampler.h"

#include "kernels/graph/neighbors.h"

namespace oarlock {

template <class T>
const T* GraphSampler::Resident(const std::vector<T>& host) {
  if (host.empty()) return nullptr;
  if (context_.on_host()) return host.data();
  Buffer& copy = copies_.emplace_back(context_.place());
  copy.Reserve(host.size() * sizeof(T));
  context_.UploadBytes(copy.mutable_data(), host.data(), std::ssize(host) * int64_t{sizeof(T)});
  return reinterpret_cast<const T*>(copy.data());
}

template <class T>
std::vector<T> GraphSampler::Fetch(const T* values, int64_t count) {
  std::vector<T> host(count);
  context_.DownloadBytes(host.data(), values, count * int64_t{sizeof(T)});
  return host;
}

GraphSampler::GraphSampler(const GraphSettings& settings, const EdgeStore& store,
                           const DataOptions& options, uint64_t pass)
    : settings_(settings),
      store_(store),
      seeds_(options.seed, pass),
      device_(LeaseDevice(DeviceName::Parse(options.device))),
      context_(device_.get()),
      graph_{Resident(store.types), Resident(store.offsets), Resident(store.targets),
             Resident(store.weights), Resident(store.reach)},
      steps_(Resident(settings.steps)),
      node_types_(Resident(store.node_types)),
      excluded_(Resident(settings.excluded)) {
  if (settings.training) ListStarts();
}

RandomStream GraphSampler::Random(Purpose purpose, uint64_t index) const {
  return {seeds_.Bits(static_cast<int64_t>(purpose)), index};
}

// For each meta-path, the nodes that can take its first step; all in a random order.
void GraphSampler::ListStarts() {
  const Adjacency host{store_.types.data(), store_.offsets.data()};
  const int64_t steps = settings_.walk_length - 1;
  for (int32_t path = 0; path * steps < std::ssize(settings_.steps); ++path) {
    const int32_t type = settings_.steps[path * steps];
    for (int32_t node = store_.types[type].first_node; node < store_.types[type].end_node; ++node) {
      if (host.EdgesOf(type, node).size > 0) starts_.push_back({node, path});
    }
  }
  const RandomStream random = Random(Purpose::kStarts);
  for (int64_t i = 1; i < std::ssize(starts_); ++i) {
    std::swap(starts_[i], starts_[random.Below(i, i + 1)]);
  }
}

int64_t GraphSampler::chunks() const {
  return (std::ssize(starts_) + settings_.starts_per_chunk - 1) / settings_.starts_per_chunk;
}

// In scratch memory.
std::span<const int32_t> GraphSampler::Walk(int64_t chunk) {
  context_.BeginStep(context_.library());
  const int64_t first = chunk * settings_.starts_per_chunk;
  const auto starts = std::span(starts_).subspan(
      first, std::min(settings_.starts_per_chunk, std::ssize(starts_) - first));
  const int64_t length = settings_.walk_length;
  const int64_t count = std::ssize(starts) * settings_.walks_per_start;
  auto* walks = context_.Scratch<int32_t>(count * length);
  context_.ForEach(
      count,
      TakeWalks{graph_, context_.Upload(starts), steps_, settings_.walks_per_start, length,
                Random(Purpose::kWalks), first * settings_.walks_per_start, walks},
      32 * length);
  return {walks, static_cast<size_t>(count * length)};
}

std::vector<int32_t> GraphSampler::Walks(int64_t chunk) {
  const std::span<const int32_t> walks = Walk(chunk);
  return Fetch(walks.data(), std::ssize(walks));
}

void GraphSampler::AppendPairs(int64_t chunk, std::vector<NodePair>& pairs) {
  const std::span<const int32_t> walks = Walk(chunk);
  const std::span<const NodePair> found = WindowPairs(
      context_, {walks.data(), std::ssize(walks) / settings_.walk_length, settings_.walk_length,
                 settings_.window, Random(Purpose::kPairs, chunk), node_types_, excluded_,
                 static_cast<int32_t>(settings_.node_types.size())});
  pairs.resize(pairs.size() + found.size());
  context_.DownloadBytes(std::span(pairs).last(found.size()).data(), found.data(),
                         static_cast<int64_t>(found.size_bytes()));
}

Subgraph GraphSampler::Around(const std::vector<int64_t>& nodes, int64_t batch) {
  context_.BeginStep(context_.library());
  const int64_t types = std::ssize(settings_.edge_types);
  DistinctNodes reached = FindDistinctNodes(context_, context_.Upload(nodes), std::ssize(nodes));
  Subgraph result{.inverse = Fetch(reached.inverse, std::ssize(nodes))};
  for (const int64_t most : settings_.samples) {
    const uint64_t draw = batch * settings_.samples.size() + result.hops.size();
    const SampledHop hop = SampleHop(context_, graph_, types, reached.nodes, reached.count, most,
                                     Random(Purpose::kNeighbors, draw));
    result.hops.push_back({reached.count, hop.reached.count, Fetch(hop.neighbors, hop.edges),
                           Fetch(hop.centers, hop.edges), Fetch(hop.type_ends, types),
                           Fetch(hop.weights, settings_.returns_weights ? hop.edges : 0)});
    reached = hop.reached;
  }
  result.nodes = Fetch(reached.nodes, reached.count);
  if (settings_.gives_degrees) {
    result.degrees = Fetch(CountDegrees(context_, graph_, types, reached.nodes, reached.count),
                           reached.count * types);
  }
  return result;
}

}  // namespace oarlock
