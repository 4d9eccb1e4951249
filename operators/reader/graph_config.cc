#include "operators/reader/graph_config.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "proto/data_feed.pb.h"

namespace oarlock {
namespace {

constexpr size_t kMostTypes = 255;
constexpr size_t kMostPaths = 1024;
constexpr size_t kMostHops = 8;
constexpr int64_t kMostSamples = 1024;
constexpr int64_t kLongestWalk = 4096;
constexpr int64_t kMostChunkPairs = int64_t{1} << 22;

Names Items(const std::string& list, const char* separators) {
  Names items = absl::StrSplit(list, absl::ByAnyChar(separators), absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

Names PartsOf(const std::string& name) {
  Names parts = absl::StrSplit(name, '2');
  const bool plain = name.find_first_of("[], \t") == std::string::npos;
  Require(plain && (parts.size() == 2 || parts.size() == 3) && std::ranges::count(parts, "") == 0,
          Quoted(name), " must be two node types joined by a 2, such as user2item");
  return parts;
}

int NodeType(const GraphSettings& settings, const std::string& name) {
  const auto found = std::ranges::find(settings.node_types, name);
  Require(found != settings.node_types.end(), "there is no node type ", Quoted(name),
          "; there are ", Join(settings.node_types));
  return static_cast<int>(found - settings.node_types.begin());
}

int AddEdgeType(GraphSettings& settings, const std::string& name) {
  if (const std::optional<int> known = settings.FindEdgeType(name)) return *known;
  Names parts = PartsOf(name);
  for (const std::string& end : {parts.front(), parts.back()}) {
    if (std::ranges::count(settings.node_types, end) == 0) settings.node_types.push_back(end);
  }
  const int source = NodeType(settings, parts.front());
  const int target = NodeType(settings, parts.back());
  std::ranges::reverse(parts);
  settings.edge_types.push_back({name, Join(parts, "2"), source, target});
  Require(std::max(settings.edge_types.size(), settings.node_types.size()) <= kMostTypes,
          "there may be at most ", kMostTypes, " types of edge or node");
  return static_cast<int>(settings.edge_types.size()) - 1;
}

int32_t InRange(const char* name, int32_t value, int64_t low, int64_t high) {
  Require(value >= low && value <= high, name, " is ", value, ", but must be from ", low, " to ",
          high);
  return value;
}

// A path starts over for as long as the walk lasts.
void AddPath(GraphSettings& settings, const std::string& text) {
  std::vector<int> path;
  for (const std::string& name : Items(text, "-")) path.push_back(AddEdgeType(settings, name));
  Require(!path.empty(), "a meta-path is empty");
  for (int32_t step = 0; step + 1 < settings.walk_length; ++step) {
    const int type = path[step % path.size()];
    if (step > 0) {
      const EdgeType& before = settings.edge_types[settings.steps.back()];
      Require(before.target == settings.edge_types[type].source, "in the meta-path ", Quoted(text),
              ", ", settings.edge_types[type].name, " cannot follow ", before.name);
    }
    settings.steps.push_back(type);
  }
}

void ReadWalks(const proto::GraphConfig& from, GraphSettings& to) {
  to.walk_length = InRange("walk_len", from.walk_len(), 2, kLongestWalk);
  to.window = std::min(InRange("window", from.window(), 1, INT32_MAX), to.walk_length - 1);
  to.walks_per_start = InRange("walk_degree", from.walk_degree(), 1, kMostChunkPairs);
  const int64_t pairs = int64_t{2} * to.window * to.walk_length * to.walks_per_start;
  Require(pairs <= kMostChunkPairs, "2 * window * walk_len * walk_degree is ", pairs,
          ", but may be at most ", kMostChunkPairs);
  to.starts_per_chunk = std::min<int64_t>(
      InRange("once_sample_startid_len", from.once_sample_startid_len(), 1, INT32_MAX),
      kMostChunkPairs / pairs);
  const Names paths = Items(from.meta_path(), ";");
  const Names firsts = Items(from.first_node_type(), ";");
  Require(!paths.empty() && paths.size() <= kMostPaths, "meta_path must list from 1 to ",
          kMostPaths, " paths");
  Names starts;
  for (const std::string& path : paths) {
    const size_t first_step = to.steps.size();
    AddPath(to, path);
    starts.push_back(to.node_types[to.edge_types[to.steps[first_step]].source]);
  }
  Require(firsts.empty() || firsts == starts, "first_node_type is ", Quoted(from.first_node_type()),
          ", but the meta-paths start at ", Join(starts, ";"));
}

void ReadPairRules(const proto::GraphConfig& from, GraphSettings& to) {
  const size_t size = to.node_types.size() * to.node_types.size();
  const auto index_of = [&](const std::string& name, bool reversed) {
    const Names parts = PartsOf(name);
    const int first = NodeType(to, parts.front());
    const int second = NodeType(to, parts.back());
    return reversed ? to.PairOf(second, first) : to.PairOf(first, second);
  };
  for (const std::string& name : Items(from.excluded_train_pair(), ";,")) {
    to.excluded.resize(size);
    to.excluded[index_of(name, false)] = 1;
  }
  // A label holds in both directions, unless the other has its own.
  for (const bool reversed : {true, false}) {
    for (const std::string& item : Items(from.pair_label(), ";,")) {
      const Names parts = Items(item, ":");
      to.labels.resize(size);
      Require(
          parts.size() == 2 && absl::SimpleAtoi(parts[1], &to.labels[index_of(parts[0], reversed)]),
          "pair_label holds ", Quoted(item), ", but takes items such as user2item:1");
    }
  }
}

void ReadSampling(const proto::GraphConfig& from, GraphSettings& to) {
  if (!from.sage_mode()) return;
  for (const std::string& item : Items(from.samples(), ";,")) {
    int32_t count = 0;
    Require(absl::SimpleAtoi(item, &count), "samples holds ", Quoted(item), ", not a number");
    to.samples.push_back(InRange("an item of samples", count, 1, kMostSamples));
  }
  Require(!to.samples.empty() && to.samples.size() <= kMostHops,
          "sage_mode needs samples for 1 to ", kMostHops, " hops, such as \"10;5\"");
  to.gives_degrees = from.get_degree();
  to.returns_weights = from.return_weight();
}

}  // namespace

std::optional<int> GraphSettings::FindEdgeType(const std::string& name) const {
  const auto found = std::ranges::find(edge_types, name, &EdgeType::name);
  if (found == edge_types.end()) return std::nullopt;
  return static_cast<int>(found - edge_types.begin());
}

GraphSettings GraphSettings::Parse(const FeedDesc& desc) {
  return Within("graph_config", [&] {
    proto::GraphConfig from;
    Require(from.ParseFromString(desc.graph_config), "it is not a GraphConfig");
    Require(from.accumulate_num() == 1, "accumulate_num is not implemented");
    GraphSettings to;
    to.symmetry = from.symmetry();
    to.weighted = from.weighted_sample();
    to.training = from.gpu_graph_training();
    for (const std::string& name : Items(from.edge_types(), ";,")) AddEdgeType(to, name);
    ReadWalks(from, to);
    for (size_t i = 0; to.symmetry && i < to.edge_types.size(); ++i) {
      AddEdgeType(to, std::string(to.edge_types[i].reverse_name));
    }
    ReadPairRules(from, to);
    ReadSampling(from, to);
    const Names inferred = Items(from.infer_node_type(), ";,");
    to.inferred.assign(to.node_types.size(), inferred.empty());
    for (const std::string& name : inferred) to.inferred[NodeType(to, name)] = true;
    return to;
  });
}

}  // namespace oarlock
