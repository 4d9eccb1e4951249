// Reads a descriptor that has a graph_config: edge files go in, and batches of node pairs come out.
// The tensors, and their order, are those of Paddle's graph feed.
#include <algorithm>
#include <variant>

#include "operators/reader/graph_sampler.h"

namespace oarlock {
namespace {

using Column = std::variant<std::vector<int64_t>, std::vector<float>>;

// What each of a batch's columns holds, in the order of GraphBatchReader::Columns.
Names ColumnNames(const GraphSettings& settings) {
  Names names = {"ids", "show", "click"};
  if (!settings.labels.empty()) names.emplace_back("pair_label");
  for (size_t hop = 0; hop < settings.samples.size(); ++hop) {
    names.insert(names.end(),
                 {"num_nodes", "next_num_nodes", "edges_src", "edges_dst", "edges_split"});
    if (settings.returns_weights) names.emplace_back("edges_weight");
  }
  if (!settings.samples.empty()) names.emplace_back("index");
  if (settings.gives_degrees) names.emplace_back("degree");
  return names;
}

void RequireSlots(const FeedDesc& desc, const GraphSettings& settings) {
  const Names names = ColumnNames(settings);
  Require(desc.slots.size() <= names.size(), "the descriptor has ", desc.slots.size(),
          " slots, but this graph_config fills ", names.size(), ": ", Join(names));
  for (size_t i = 0; i < desc.slots.size(); ++i) {
    const FeedSlot& slot = desc.slots[i];
    Require(names[i] != (slot.is_float ? "ids" : "edges_weight"), "slot ", Quoted(slot.name),
            " takes the graph's ", names[i], ", so it must be ",
            slot.is_float ? "uint64" : "float");
  }
}

Tensor ToTensor(const FeedSlot& slot, const Column& column) {
  return std::visit(
      [&](const auto& values) {
        const int64_t count = std::ssize(values);
        const Dims shape = slot.dense && !slot.shape.empty() ? slot.shape : Dims{kUnknown, 1};
        Require(shape.width() > 0 && count % shape.width() == 0, "slot ", Quoted(slot.name),
                " gets ", count, " values, which do not fill its shape ", shape);
        Tensor tensor(slot.type().dtype, shape.With(0, count / shape.width()));
        if (slot.is_float) {
          std::ranges::copy(values, tensor.mutable_data<float>());
        } else {
          std::ranges::copy(values, tensor.mutable_data<int64_t>());
        }
        if (!slot.dense) tensor.set_lod(LoD::OneLevel({0, count}));
        return tensor;
      },
      column);
}

// A row is a pair.
struct GraphBatch final : Batch {
  std::vector<uint64_t> ids;  // two for each row
  bool training = false;
  std::vector<Tensor> values;

  int64_t rows() const override { return std::ssize(ids) / 2; }
  void Fill(std::span<Tensor* const> tensors) const override {
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (tensors[i] != nullptr) tensors[i]->CopyFrom(values[i]);
    }
  }
  std::string IdOf(int64_t row) const override {
    return training ? Cat(ids[2 * row], '-', ids[2 * row + 1]) : Cat(ids[2 * row]);
  }
  std::string PlaceOf(int64_t row) const override {
    return Cat(training ? "pair " : "node ", IdOf(row));
  }
};

class GraphBatchReader final : public BatchReader {
 public:
  GraphBatchReader(const FeedDesc& desc, GraphSettings settings, const Names& files,
                   const DataOptions& options, uint64_t pass)
      : desc_(desc),
        used_(desc.UsedSlots()),
        settings_(std::move(settings)),
        store_(LoadEdges(settings_, desc, files, options)),
        sampler_(settings_, store_, options, pass) {
    if (pass == 0 && !options.walk_dump.empty()) DumpWalks(options.walk_dump);
    // Inference pairs each node with itself, so that the training program serves for it too.
    for (int32_t node = 0; !settings_.training && node < std::ssize(store_.ids); ++node) {
      if (settings_.inferred[store_.node_types[node]]) pairs_.push_back({node, node});
    }
  }

  const std::vector<FeedSlot>& slots() const override { return used_; }
  RowAccount account() const override { return store_.account; }
  double progress() const override {
    const double share =
        static_cast<double>(taken_) / std::max(static_cast<double>(pairs_.size()), 1.0);
    if (chunk_ == 0) return share;
    return (static_cast<double>(chunk_ - 1) + share) / static_cast<double>(sampler_.chunks());
  }

  std::unique_ptr<Batch> Next() override {
    while (std::ssize(pairs_) - taken_ < desc_.batch_size && chunk_ < sampler_.chunks()) {
      RequireNotInterrupted();
      pairs_.erase(pairs_.begin(), pairs_.begin() + std::exchange(taken_, 0));
      sampler_.AppendPairs(chunk_++, pairs_);
    }
    const auto pairs =
        std::span(pairs_).subspan(taken_, std::min(desc_.batch_size, std::ssize(pairs_) - taken_));
    if (pairs.empty()) return nullptr;
    taken_ += std::ssize(pairs);
    auto batch = std::make_unique<GraphBatch>();
    batch->training = settings_.training;
    std::vector<int64_t> nodes;
    nodes.reserve(2 * pairs.size());
    for (const NodePair& pair : pairs) nodes.insert(nodes.end(), {pair.first, pair.second});
    batch->ids.reserve(nodes.size());
    for (const int64_t node : nodes) batch->ids.push_back(store_.ids[node]);
    const std::vector<Column> columns = Columns(pairs, std::move(nodes));
    for (size_t i = 0; i < desc_.slots.size(); ++i) {
      if (desc_.slots[i].used) batch->values.push_back(ToTensor(desc_.slots[i], columns[i]));
    }
    return batch;
  }

 private:
  std::vector<Column> Columns(std::span<const NodePair> pairs, std::vector<int64_t> nodes) {
    using Integers = std::vector<int64_t>;
    const bool samples = !settings_.samples.empty();
    Subgraph graph = samples ? sampler_.Around(nodes, batches_++) : Subgraph{std::move(nodes)};
    for (int64_t& node : graph.nodes) node = static_cast<int64_t>(store_.ids[node]);
    const Integers ones(graph.nodes.size(), 1);
    std::vector<Column> columns = {std::move(graph.nodes), ones, ones};
    if (!settings_.labels.empty()) {
      Integers labels;
      for (const auto [first, second] : pairs) {
        labels.push_back(settings_.labels[settings_.PairOf(store_.node_types[first],
                                                           store_.node_types[second])]);
      }
      columns.emplace_back(std::move(labels));
    }
    for (Subgraph::Hop& hop : graph.hops) {
      columns.emplace_back(Integers{hop.reached});
      columns.emplace_back(Integers{hop.centers});
      columns.emplace_back(std::move(hop.sources));
      columns.emplace_back(std::move(hop.targets));
      columns.emplace_back(std::move(hop.type_ends));
      if (settings_.returns_weights) columns.emplace_back(std::move(hop.weights));
    }
    if (samples) columns.emplace_back(std::move(graph.inverse));
    if (settings_.gives_degrees) columns.emplace_back(std::move(graph.degrees));
    return columns;
  }

  // Draws are counted rather than consumed, so these are the walks that the batches come from.
  void DumpWalks(const Path& path) {
    Require(settings_.training, "there are no walks to dump, since gpu_graph_training is false");
    WriteFileAtomically(path, [&](File& file) {
      for (int64_t chunk = 0; chunk < sampler_.chunks(); ++chunk) {
        RequireNotInterrupted();
        const std::vector<int32_t> walks = sampler_.Walks(chunk);
        std::string text;
        for (size_t i = 0; i < walks.size(); ++i) {
          if (walks[i] != kNoNode) text += Cat(store_.ids[walks[i]], ' ');
          if ((i + 1) % settings_.walk_length == 0) text.back() = '\n';
        }
        file.Write(text);
      }
    });
  }

  FeedDesc desc_;
  std::vector<FeedSlot> used_;
  GraphSettings settings_;
  EdgeStore store_;
  GraphSampler sampler_;
  std::vector<NodePair> pairs_;
  int64_t taken_ = 0;  // of pairs_
  int64_t chunk_ = 0;
  int64_t batches_ = 0;
};

std::unique_ptr<BatchReader> OpenGraph(const FeedDesc& desc, const Names& files,
                                       const DataOptions& options, uint64_t pass) {
  GraphSettings settings = GraphSettings::Parse(desc);
  RequireSlots(desc, settings);
  Require(options.sample_rate == 1 && !options.merge_pages && !options.merge_by_id &&
              options.files_per_pass == 0 && options.shuffled_slots.empty() &&
              desc.parser_library.empty() && desc.Outputs().size() == desc.UsedSlots().size(),
          "a graph is read whole, with no sampling, merging or slot shuffle, no passes over some "
          "of its files and no parser plug-in");
  return std::make_unique<GraphBatchReader>(desc, std::move(settings), files, options, pass);
}

[[maybe_unused]] const bool kRegistered = (GraphReader() = &OpenGraph, true);

}  // namespace
}  // namespace oarlock
