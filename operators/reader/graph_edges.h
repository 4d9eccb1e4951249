// Reads edge files into the arrays of an Adjacency.
#pragma once

#include "framework/data/batch_reader.h"
#include "kernels/graph/adjacency.h"
#include "operators/reader/graph_config.h"

namespace oarlock {

// Nodes are numbered by type, and within a type by id. A node's edges keep the order of the files.
struct EdgeStore {
  std::vector<uint64_t> ids;
  std::vector<uint8_t> node_types;

  std::vector<EdgeTypeLists> types;
  std::vector<int64_t> offsets;
  std::vector<int32_t> targets;
  std::vector<float> weights;
  std::vector<double> reach;

  RowAccount account;  // of the lines
};

EdgeStore LoadEdges(const GraphSettings& settings, const FeedDesc& desc, const Names& files,
                    const DataOptions& options);

}  // namespace oarlock
