#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(ClassMetrics) {
  const auto accuracy = [](const Value& label) -> OpRow& {
    return Row("accuracy")
        .In("Out", Noise({4, 2}))
        .In("Indices", I64({4, 2}, {0, 1, 2, 3, 4, 5, 6, 7}))
        .In("Label", label);
  };
  accuracy(I64({4, 1}, {1, 2, 0, 7}))
      .Out("Accuracy", F32({}, {0.75}))
      .Out("Correct", I32({}, {3}))
      .Out("Total", I32({}, {4}));
  accuracy(I64({3, 1}, {0})).Out("Accuracy").Fails("must have 4 elements");

  const auto classified = [](int classes) -> OpRow& {
    return Row("precision_recall")
        .In("MaxProbs", Noise({3, 1}))
        .In("Indices", I32({3, 1}, {0, 0, 1}))
        .In("Labels", I32({3, 1}, {0, 1, 1}))
        .In("Weights", F32({3, 1}, {1, 1, 3}))
        .Attr("class_number", classes);
  };
  classified(2)
      .In("StatesInfo", F32({2, 4}, {2, 0, 0, 1, 0, 1, 2, 0}))
      .Out("BatchMetrics", F64({6}, {0.75, 0.875, 2 * 0.75 * 0.875 / 1.625, 0.8, 0.8, 0.8}))
      .Out("AccumMetrics", F64({6}, {0.75}))
      .Out("AccumStatesInfo", F32({2, 4}, {3, 1, 3, 1, 3, 1, 3, 1}));
  classified(1)
      .Out("BatchMetrics")
      .Out("AccumMetrics")
      .Out("AccumStatesInfo")
      .Fails("holds 1 at position 2");

  const auto ranked = [](int column) -> OpRow& {
    return Row("positive_negative_pair")
        .In("Score", F32({5, 1}, {3, 5, 1, 5, 2}))
        .In("Label", F32({5, 1}, {2, 1, 1, 0, 0}))
        .In("QueryID", I64({5, 1}, {7, 8, 7, 8, 7}))
        .In("Weight", F32({5, 1}, {3, 1, 1, 1, 1}))
        .Attr("column", column);
  };
  ranked(-1)
      .In("AccumulatePositivePair", F32({1}, {10}))
      .Out("PositivePair", F32({1}, {14}))
      .Out("NegativePair", F32({1}, {2}))
      .Out("NeutralPair", F32({1}, {1}));
  ranked(1).Out("PositivePair").Out("NegativePair").Out("NeutralPair").Fails("must have column 1");
}

}  // namespace oarlock::harness
