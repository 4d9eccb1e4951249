#include "operators/reader/graph_edges.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "framework/data/chunk_stream.h"
#include "framework/data/piece_source.h"

namespace oarlock {
namespace {

// The name of the file, up to a dot or dash, or else of the nearest folder around it.
int EdgeTypeOfFile(const GraphSettings& settings, const std::string& file) {
  if (settings.edge_types.size() == 1) return 0;
  for (Path path = file; path.has_relative_path(); path = path.parent_path()) {
    const std::string name = path.filename();
    if (const auto type = settings.FindEdgeType(name.substr(0, name.find_first_of(".-")))) {
      return *type;
    }
  }
  Names known;
  for (const EdgeType& type : settings.edge_types) known.push_back(type.name);
  Fail(file, ": the file or its folder must be named after one of the edge types ", Join(known));
}

bool IsBlank(char byte) { return byte == ' ' || byte == '\t'; }

// Takes a field from the front of `line`. Blanks divide fields, and so does one comma.
std::string_view TakeField(std::string_view& line) {
  const auto skip_blanks = [&] {
    while (!line.empty() && IsBlank(line[0])) line.remove_prefix(1);
  };
  skip_blanks();
  size_t size = 0;
  while (size < line.size() && !IsBlank(line[size]) && line[size] != ',') ++size;
  const std::string_view field = line.substr(0, size);
  line.remove_prefix(size);
  skip_blanks();
  if (line.starts_with(',')) line.remove_prefix(1);
  skip_blanks();
  return field;
}

class EdgeLoader {
 public:
  explicit EdgeLoader(const GraphSettings& settings)
      : settings_(settings),
        has_weights_(settings.weighted || settings.returns_weights),
        edges_(settings.edge_types.size()) {}

  // Returns why the line is no edge, or else nothing.
  std::string Add(int type, std::string_view line) {
    uint64_t ends[2];
    for (uint64_t& id : ends) {
      const std::string_view field = TakeField(line);
      if (!absl::SimpleAtoi(field, &id)) {
        return field.empty() ? "an edge needs two node ids"
                             : Cat("a node id must be a uint64, but is ", Quoted(field));
      }
    }
    float weight = 1;
    if (has_weights_ || !line.empty()) {
      const std::string_view field = TakeField(line);
      if (field.empty()) return "the edge has no weight";
      if (!absl::SimpleAtof(field, &weight) || !std::isfinite(weight)) {
        return Cat("a weight must be a finite number, but is ", Quoted(field));
      }
      if (settings_.weighted && weight <= 0) return Cat("the weight ", weight, " is not positive");
      if (!line.empty()) return Cat(Quoted(line), " follows the two ids and the weight");
    }
    const int types[] = {settings_.edge_types[type].source, settings_.edge_types[type].target};
    int32_t nodes[2];
    for (int end = 0; end < 2; ++end) {
      const auto found = numbers_.find(ends[end]);
      nodes[end] = found != numbers_.end() ? found->second : kNoNode;
      const int known = nodes[end] != kNoNode  ? node_types_[nodes[end]]
                        : ends[end] == ends[0] ? types[0]
                                               : types[1];
      if (known == types[end]) continue;
      return Cat("node ", ends[end], " has the types ", settings_.node_types[known], " and ",
                 settings_.node_types[types[end]], "; each node needs an id of its own");
    }
    for (int end = 0; end < 2; ++end) {
      if (nodes[end] == kNoNode) nodes[end] = AddNode(ends[end], types[end]);
    }
    edges_[type].push_back({nodes[0], nodes[1], weight});
    return {};
  }

  EdgeStore Finish() {
    numbers_ = {};
    EdgeStore store;
    const std::vector<int32_t> renumbered = SortNodes(store);
    int64_t lists = 0;
    for (const EdgeType& type : settings_.edge_types) {
      const auto sources = std::ranges::equal_range(store.node_types, type.source);
      const auto first = static_cast<int32_t>(sources.begin() - store.node_types.begin());
      store.types.push_back({first, first + static_cast<int32_t>(sources.size()), lists});
      lists += std::ssize(sources);
    }
    const auto for_each_edge = [&](const auto& visit) {
      ForEachEdge([&](int type, const Edge& edge) {
        const EdgeTypeLists& place = store.types[type];
        visit(place.first_list + renumbered[edge.from] - place.first_node, edge);
      });
    };
    // Counted two places on, so that filling the lists leaves each offset in its own.
    store.offsets.resize(lists + 2);
    for_each_edge([&](int64_t list, const Edge&) { ++store.offsets[list + 2]; });
    std::partial_sum(store.offsets.begin(), store.offsets.end(), store.offsets.begin());
    store.targets.resize(store.offsets.back());
    store.weights.resize(has_weights_ ? store.targets.size() : 0);
    for_each_edge([&](int64_t list, const Edge& edge) {
      const int64_t at = store.offsets[list + 1]++;
      store.targets[at] = renumbered[edge.to];
      if (has_weights_) store.weights[at] = edge.weight;
    });
    store.offsets.pop_back();
    if (settings_.weighted) store.reach.assign(store.weights.begin(), store.weights.end());
    for (int64_t list = 0; settings_.weighted && list < lists; ++list) {
      const auto first = store.reach.begin() + store.offsets[list];
      std::partial_sum(first, store.reach.begin() + store.offsets[list + 1], first);
    }
    return store;
  }

 private:
  struct Edge {
    int32_t from;
    int32_t to;
    float weight;
  };

  int32_t AddNode(uint64_t id, int type) {
    Require(ids_.size() < INT32_MAX, "the graph has more than ", INT32_MAX, " nodes");
    const auto [entry, is_new] = numbers_.emplace(id, ids_.size());
    if (is_new) {
      ids_.push_back(id);
      node_types_.push_back(type);
    }
    return entry->second;
  }

  // Returns each node's new number.
  std::vector<int32_t> SortNodes(EdgeStore& store) const {
    std::vector<std::tuple<uint8_t, uint64_t, int32_t>> order(ids_.size());
    for (size_t i = 0; i < order.size(); ++i) order[i] = {node_types_[i], ids_[i], i};
    std::ranges::sort(order);
    std::vector<int32_t> renumbered(order.size());
    for (const auto& [type, id, before] : order) {
      renumbered[before] = static_cast<int32_t>(store.ids.size());
      store.ids.push_back(id);
      store.node_types.push_back(type);
    }
    return renumbered;
  }

  template <class Visit>
  void ForEachEdge(const Visit& visit) const {
    for (int type = 0; type < std::ssize(edges_); ++type) {
      const int reverse =
          settings_.FindEdgeType(settings_.edge_types[type].reverse_name).value_or(0);
      Require(!edges_[type].empty() || (settings_.symmetry && !edges_[reverse].empty()),
              "the data has no edge of type ", settings_.edge_types[type].name,
              settings_.symmetry ? "" : "; `symmetry: true` makes edges from those the other way");
      for (const Edge& edge : edges_[type]) {
        visit(type, edge);
        if (settings_.symmetry && edge.from != edge.to) {
          visit(reverse, Edge{edge.to, edge.from, edge.weight});
        }
      }
    }
  }

  const GraphSettings& settings_;
  bool has_weights_;
  absl::flat_hash_map<uint64_t, int32_t> numbers_;
  std::vector<uint64_t> ids_;
  std::vector<uint8_t> node_types_;
  std::vector<std::vector<Edge>> edges_;  // by type
};

}  // namespace

EdgeStore LoadEdges(const GraphSettings& settings, const FeedDesc& desc, const Names& files,
                    const DataOptions& options) {
  std::vector<int> types;
  for (const std::string& file : files) types.push_back(EdgeTypeOfFile(settings, file));
  FeedDesc lines;
  lines.pipe_command = desc.pipe_command;
  PieceSource source(lines, files, PieceSource::Cut::kLines, options.allow_exec);
  EdgeLoader loader(settings);
  RowAccount account;
  std::vector<int64_t> line_numbers(files.size());
  FilePiece piece;
  for (auto result = source.Next(piece); result != PieceSource::Result::kEnd;
       result = source.Next(piece)) {
    RequireNotInterrupted();
    if (result != PieceSource::Result::kPiece || piece.bytes.empty()) continue;
    Require(!piece.layout, files[piece.file], " is a binary dataset, but edges are read from text");
    for (std::string_view rest = piece.bytes; !rest.empty();) {
      const std::string_view line = TakeLine(rest);
      const int64_t number = ++line_numbers[piece.file];
      const auto first = std::ranges::find_if_not(line, IsBlank);
      if (first == line.end() || *first == '#') continue;
      ++account.read;
      std::string reason = loader.Add(types[piece.file], line);
      if (reason.empty()) continue;
      const RejectedRow row{Cat(files[piece.file], ':', number), std::move(reason), Cat(line)};
      Reject(options, row, ++account.rejected);
    }
  }
  EdgeStore store = loader.Finish();
  account.used = account.read - account.rejected;
  store.account = account;
  return store;
}

}  // namespace oarlock
