#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Auc) {
  // Three buckets. The positives fall in 1 and 2, the negatives in 0 and 1, and one row is left
  // out.
  const auto auc = [](int steps, const Value& positives, const Value& negatives) -> OpRow& {
    return Row("auc")
        .In("Predict", F32({5, 2}, {0.4, 0.6, 0, 1, 0.9, 0.1, 0.3, 0.7, 0, 1}))
        .In("Label", I64({5, 1}, {1, 1, 0, 0, -1}))
        .In("StatPos", positives)
        .In("StatNeg", negatives)
        .Attr("num_thresholds", 2)
        .Attr("slide_steps", steps);
  };
  auc(0, I64({3}, {0}), I64({3}, {0}))
      .Out("AUC", F64({}, {3.5 / 4}))
      .Out("StatPosOut", I64({3}, {0, 1, 1}))
      .Out("StatNegOut", I64({3}, {1, 1, 0}));
  auc(0, I64({3}, {2, 0, 0}), I64({3}, {0}))
      .Out("AUC", F64({}, {4.5 / 8}))
      .Out("StatPosOut", I64({3}, {2, 1, 1}))
      .Out("StatNegOut");
  auc(0, I64({3}, {0}), I64({3}, {0}))
      .In("InsTagWeight", F32({1}, {0}))
      .Out("AUC", F64({}, {0}))
      .Out("StatPosOut", I64({3}, {0}))
      .Out("StatNegOut");
  // The fourth batch takes the second of two places.
  auc(2, I64({10}, {2, 0, 0, 9, 0, 0, 11, 0, 0, 3}), I64({10}, {0, 0, 0, 0, 0, 9, 0, 0, 9, 3}))
      .Out("AUC", F64({}, {4.5 / 8}))
      .Out("StatPosOut", I64({10}, {2, 0, 0, 0, 1, 1, 2, 1, 1, 4}))
      .Out("StatNegOut", I64({10}, {0, 0, 0, 1, 1, 0, 1, 1, 0, 4}));
  auc(2, I64({2, 3}, {9, 0, 0, 2, 0, 0}), I64({2, 3}, {0}))
      .Out("AUC", F64({}, {4.5 / 8}))
      .Out("StatPosOut", I64({2, 3}, {2, 0, 0, 0, 1, 1}))
      .Out("StatNegOut");
  auc(0, I64({4}, {0}), I64({4}, {0}))
      .Out("AUC", F64({}, {3.5 / 4}))
      .Out("StatPosOut", I64({1, 3}, {0, 1, 1}))
      .Out("StatNegOut");
  auc(0, I64({5}, {0}), I64({5}, {0}))
      .Out("AUC")
      .Out("StatPosOut")
      .Out("StatNegOut")
      .Fails("must have 3 elements");
  Row("auc")
      .In("Predict", F32({2, 1}, {0.5, -2}))
      .In("Label", I64({2, 1}, {1}))
      .In("StatPos", I64({3}, {0}))
      .In("StatNeg", I64({3}, {0}))
      .Attr("num_thresholds", 2)
      .Attr("slide_steps", 0)
      .Out("AUC")
      .Out("StatPosOut")
      .Out("StatNegOut")
      .Fails("holds -2 at position 1");
}

}  // namespace oarlock::harness
