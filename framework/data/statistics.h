// What a pass holds, slot by slot.
#pragma once

#include <cmath>

#include "framework/base/function_ref.h"
#include "framework/data/batch_reader.h"
#include "framework/data/vector_loops.h"

namespace oarlock {

struct SlotStatistics {
  int64_t values = 0;
  int64_t sequences = 0;
  LengthSummary lengths;
  std::pair<uint64_t, uint64_t> ids{UINT64_MAX, 0};
  std::pair<float, float> floats{INFINITY, -INFINITY};
  std::optional<int64_t> distinct;  // of a uint64 slot, if they were counted
};

class DataScanner {
 public:
  // Keeping ids costs a hash look-up for each value, and memory for each distinct one.
  DataScanner(const std::vector<FeedSlot>& slots, bool keep_ids);
  ~DataScanner();

  // Turns all that is left of a pass into tensors, and calls `tick` now and then.
  void Scan(BatchReader& reader, FunctionRef<void()> tick);

  std::vector<SlotStatistics> Statistics() const;
  // The distinct ids of the sparse slots, sorted, in shard id % `shards`. It needs `keep_ids`.
  std::vector<std::vector<uint64_t>> DistinctIds(int64_t shards) const;

 private:
  struct Worker;
  struct IdSets;

  std::vector<FeedSlot> slots_;
  std::vector<Worker> workers_;
  std::unique_ptr<IdSets> ids_;
};

}  // namespace oarlock
