// A table's float gradient on the host. Each thread owns the ids that hash to it, and adds their
// gradients up as it meets them, so nothing is sorted or merged.
#pragma once

#include "kernels/sparse/id_numbering.h"
#include "kernels/sparse/table_step.h"

namespace oarlock {

// For each id of all the parts.
struct IdLabels {
  uint32_t shards;
  uint32_t* hashes;
  uint32_t* rows;  // in its part
};

struct alignas(64) SumShard {
  IdNumbering numbering;
  int64_t members;  // ids, with their repeats
  float* sums;      // a row for each distinct id
  int64_t first;    // the distinct ids of the shards before
};

// Rows of the sums start on cache lines.
inline int64_t SumStride(int64_t width) { return (width + 15) / 16 * 16; }

// These run on the calling thread. The first also adds to the members of each shard.
void LabelIds(const GradientPart<float>& part, IdLabels labels, int64_t* members);
void AddUpShard(std::span<const GradientPart<float>> parts, IdLabels labels, uint32_t index,
                int64_t width, SumShard& shard);
void CopySums(const SumShard& shard, int64_t width, float* values);

}  // namespace oarlock
