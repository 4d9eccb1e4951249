// A table's float gradient on the host. Each thread keeps to its own slots, whose ids and gradients
// are in its cache already, and adds up each run of ids in L1. Most ids occur in one run alone, so
// only the few sums of the others pass between threads. The bits do not depend on their number.
#pragma once

#include "kernels/sparse/id_numbering.h"

namespace oarlock {

template <class T>
struct GradientPart;

class TableSums {
 public:
  static constexpr int64_t kRunIds = 1024;

  // Neighbouring ids of one part.
  struct Run {
    const GradientPart<float>* part;
    int64_t begin, end;
    int64_t first_row;
    uint16_t* numbers;  // of each id, among the run's distinct ones
    int64_t distinct;
  };

  // It lives in scratch memory. The parts hold `ids` ids: at least one, and fewer than 2^31.
  TableSums(Context& context, std::span<const GradientPart<float>> parts, int64_t ids,
            int64_t width);

  int64_t distinct() const { return distinct_; }
  // The distinct ids in order of first appearance, and a row for each.
  void Write(Context& context, int64_t* ids, float* values) const;

 private:
  struct Worker;

  int64_t EntriesIn(int64_t shard) const;
  void ListEntries(Worker& worker) const;
  void FindRepeats(Worker& worker) const;

  int64_t width_;
  int64_t shards_;  // of the ids, by hash: so many that each is numbered in L1
  std::span<Worker> workers_;
  // An entry is one distinct id of one run. It repeats if an earlier run has that id too.
  int64_t* entry_ids_;
  uint32_t* entry_rows_;  // at first whether it repeats; then its row, or that of its spare sum
  int64_t distinct_ = 0;
  int64_t repeats_ = 0;
};

// On the calling thread, writes the sum for the run's distinct id i to rows[i].
void AddUpRun(const TableSums::Run& run, int64_t width, float* const* rows);

}  // namespace oarlock
