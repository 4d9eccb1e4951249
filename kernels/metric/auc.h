// The area under the ROC curve, from histograms of the scores of positive and negative rows.
#pragma once

#include <cstdint>

#include "framework/device/context.h"

namespace oarlock {

// Counts come from files, and may be anything.
OARLOCK_HD inline int64_t WrappingSum(uint64_t a, uint64_t b) {
  return static_cast<int64_t>(a + b);
}

// Scores are the last of `width` columns, in [0, 1]. Rows with a negative label are left out.
template <class T>
struct CountScores {
  int64_t width;
  int64_t thresholds;  // there is one bucket more
  const T* scores;
  const int64_t* labels;
  int64_t* positives;
  int64_t* negatives;

  OARLOCK_HD void operator()(int64_t row) const {
    const auto bucket =
        static_cast<int64_t>(scores[(row + 1) * width - 1] * static_cast<T>(thresholds));
    if (labels[row] < 0) return;
    AtomicAdd(
        (labels[row] > 0 ? positives : negatives) + (bucket < thresholds ? bucket : thresholds), 1);
  }
};

// Puts a batch's histogram in the place of the oldest of `steps`. The state is those histograms,
// their sum, and the number of batches so far, which CountBatch then advances.
struct SlideRing {
  int64_t buckets;
  int64_t steps;
  const int64_t* batch;
  int64_t* state;

  OARLOCK_HD void operator()(int64_t bucket) const {
    const auto batches = static_cast<uint64_t>(state[(steps + 1) * buckets]);
    int64_t& oldest = state[(steps == 1 ? 0 : batches % steps) * buckets + bucket];
    int64_t& sum = state[steps * buckets + bucket];
    sum = WrappingSum(sum, batch[bucket] - static_cast<uint64_t>(oldest));
    oldest = batch[bucket];
  }
};

struct CountBatch {
  int64_t* batches;

  OARLOCK_HD void operator()(int64_t) const { *batches = WrappingSum(*batches, 1); }
};

// The same for the state of older programs: only the histograms, oldest first. `batch` receives
// their sum.
struct SlideQueue {
  int64_t buckets;
  int64_t steps;
  int64_t* batch;
  int64_t* state;

  OARLOCK_HD void operator()(int64_t bucket) const {
    int64_t sum = 0;
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t at = step * buckets + bucket;
      state[at] = step + 1 < steps ? state[at + buckets] : batch[bucket];
      sum = WrappingSum(sum, state[at]);
    }
    batch[bucket] = sum;
  }
};

struct RocSums {
  double area = 0;
  double positives = 0;

  OARLOCK_HD RocSums operator+(const RocSums& other) const {
    return {area + other.area, positives + other.positives};
  }
};

struct RocArea : Summing<RocSums> {
  int64_t buckets;
  const int64_t* positives;
  const int64_t* negatives;
  const int64_t* below;  // the negatives in lower buckets
  double* auc;

  OARLOCK_HD int64_t Length(int64_t) const { return buckets; }
  OARLOCK_HD Value Load(int64_t, int64_t i) const {
    const auto count = static_cast<double>(positives[i]);
    return {count * (static_cast<double>(below[i]) + static_cast<double>(negatives[i]) / 2), count};
  }
  OARLOCK_HD void Store(int64_t, Value sums) const {
    const double pairs = sums.positives * static_cast<double>(WrappingSum(below[buckets - 1],
                                                                          negatives[buckets - 1]));
    *auc = pairs > 0 ? sums.area / pairs : 0;
  }
};

// Writes 0 if either class has no rows. There is at least one bucket.
inline void AreaUnderCurve(Context& context, const int64_t* positives, const int64_t* negatives,
                           int64_t buckets, double* auc) {
  auto* below = context.Scratch<int64_t>(buckets);
  context.Copy(below, negatives, buckets);
  context.ExclusiveScan(below, buckets);
  context.Reduce(1, buckets, RocArea{{}, buckets, positives, negatives, below, auc});
}

}  // namespace oarlock
