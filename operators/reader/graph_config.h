// A descriptor's graph_config, checked, with its names turned into indices.
#pragma once

#include <optional>

#include "framework/data/feed_desc.h"

namespace oarlock {

// Named "SOURCE2TARGET" or "SOURCE2RELATION2TARGET".
struct EdgeType {
  std::string name;
  std::string reverse_name;
  int source;
  int target;
};

struct GraphSettings {
  static GraphSettings Parse(const FeedDesc& desc);

  std::optional<int> FindEdgeType(const std::string& name) const;
  // The index of two node types in `excluded` and `labels`.
  size_t PairOf(int first, int second) const { return first * node_types.size() + second; }

  Names node_types;
  std::vector<EdgeType> edge_types;
  bool symmetry = false;
  bool weighted = false;
  bool returns_weights = false;

  bool training = true;
  std::vector<int32_t> steps;  // for each meta-path, the edge types of a walk's steps
  int32_t walk_length = 0;
  int32_t walks_per_start = 0;
  int32_t window = 0;
  int64_t starts_per_chunk = 0;
  std::vector<uint8_t> excluded;  // empty if no pair is
  std::vector<int64_t> labels;    // empty if pairs have none
  std::vector<bool> inferred;     // by node type

  std::vector<int64_t> samples;  // for each hop; empty unless neighbours are sampled
  bool gives_degrees = false;
};

}  // namespace oarlock
