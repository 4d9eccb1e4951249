#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(SampledLosses) {
  using std::log;
  // For both rows, the sigmoids of the four scores are 1/2, 3/4, 1/4 and 3/4.
  const Value x = F32({2, 2}, {1, 0, 0, 1});
  const Value weight = F32({4, 2}, {0, 0, log(3), log(3), -log(3), -log(3), 0, 0});
  const Value bias = F32({4, 1}, {0, 0, 0, log(3)});
  const auto nce = [&](const Value& label) -> OpRow& {
    return Row("nce")
        .In("Input", x)
        .In("Weight", weight)
        .In("Bias", bias)
        .In("Label", label)
        .Attr("num_total_classes", 4)
        .Attr("num_neg_samples", 2)
        .Out("SampleLogits");
  };
  const Value labels = I64({2, 1}, {0, 3});
  const double noise = log(2.5) + log(1.5);
  for (const bool sparse : {false, true}) {
    nce(labels)
        .In("SampleWeight", F32({2}, {1, 2}))
        .Attr("custom_neg_classes", std::vector{1, 2})
        .Attr("is_sparse", sparse)
        .Out("Cost", F32({2, 1}, {log(2) + noise, 2 * (log(5.0 / 3) + noise)}))
        .Out("SampleLabels", I64({2, 3}, {0, 1, 2, 3, 1, 2}));
  }
  for (const int sampler : {0, 1})
    nce(labels)
        .Attr("sampler", sampler)
        .Attr("seed", 3)
        .Out("Cost", Shape({2, 1}))
        .Out("SampleLabels");
  // Every class gives way to class 2.
  nce(labels)
      .Attr("sampler", 2)
      .In("CustomDistProbs", F32({4}, {0, 0, 1, 0}))
      .In("CustomDistAlias", I32({4}, {2}))
      .In("CustomDistAliasProbs", F32({4}, {0}))
      .Out("Cost", F32({2, 1}, {2 * log(1.125)}))
      .Out("SampleLabels", I64({2, 3}, {0, 2, 2, 3, 2, 2}));
  nce(I64({2, 1}, {0, 4})).Out("Cost").Fails("holds 4 at position 1");

  const auto tree = [&](const Value& label) -> OpRow& {
    return Row("hierarchical_sigmoid")
        .In("X", x)
        .In("W", weight)
        .In("Bias", bias)
        .In("Label", label)
        .Attr("num_classes", 5)
        .Out("PreOut");
  };
  // Leaf 0 is 101 in the heap, under nodes 1 and 0; leaf 3 is 1000, under nodes 3, 1 and 0.
  tree(labels).Out("Out", F32({2, 1}, {-log(0.75) + 2 * log(2), 2 * log(4) + log(2)}));
  tree(labels)
      .In("PathTable", I64({2, 2}, {2, -1, 3, 1}))
      .In("PathCode", I64({2, 2}, {1, -1, 0, 1}))
      .Attr("is_sparse", true)
      .Out("Out", F32({2, 1}, {log(4) + log(2), log(4) - log(0.75)}));
  tree(I64({2, 1}, {5, 0})).Out("Out").Fails("holds 5 at position 0");
}

}  // namespace oarlock::harness
