#include "kernels/math/activation.h"
#include "kernels/math/binary.h"
#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(FusedConv) {
  const auto row = [](const char* type) -> OpRow& {
    return Row(type).In("Input", F32({1, 1, 1, 2}, {1, -2})).Batch({"Input"});
  };
  row("fused_conv2d")
      .In("Filter", F32({2, 1, 1, 1}, {1, 3}))
      .In("Scale", F32({2}, {2, -1}))
      .In("Bias", F32({2}, {1, 0}))
      .In("Residual", F32({1, 2, 1, 1}, {10, 0}))
      .Attr("activation", int{Activation::kRelu})
      .Out("Output", F32({1, 2, 1, 2}, {13, 7, 0, 6}));
  row("fused_conv2d_transpose")
      .In("Filter", F32({1, 1, 1, 2}, {1, 3}))
      .In("Bias", F32({1}, {1}))
      .Attr("strides", Dims{1, 2})
      .Out("Output", F32({1, 1, 1, 4}, {2, 4, -1, -5}));
  row("fused_conv2d")
      .In("Filter", F32({2, 1, 1, 1}, {1, 3}))
      .In("Bias", F32({1}, {1}))
      .Out("Output")
      .Fails("must have 2 elements");
  Row("fused_norm_factors")
      .In("Mean", F32({1}, {1}))
      .In("Variance", F32({1}, {3}))
      .In("X", F32({1}, {5}))
      .In("Scale", F32({1}, {6}))
      .In("Bias", F32({1}, {-1}))
      .Attr("epsilon", 1.0F)
      .Out("ScaleOut", F32({1}, {3}))
      .Out("BiasOut", F32({1}, {11}));
}

OARLOCK_OP_TESTS(DistinctIds) {
  const Value table = F32({3, 2}, {1, 2, 3, 4, 5, 6});
  const Value ids = I64({4, 1}, {2, 0, 2, 1}).Lod({0, 1, 4});
  Row("fused_distinct_ids")
      .In("Ids", ids)
      .In("Table", table)
      .Batch({"Ids"})
      .Out("Distinct", I64({3, 1}, {2, 0, 1}))
      .Out("Index", I64({4, 1}, {0, 1, 0, 2}).Lod({0, 1, 4}));
  const auto dense = [&](const Value& given) -> OpRow& {
    return Row("fused_table_dense")
        .In("Ids", given)
        .In("Table", table)
        .In("W", F32({2, 1}, {1, 10}))
        .In("Bias", F32({1}, {0.5}))
        .Attr("drops_last_axis", true)
        .Attr("padding_idx", 1)
        .Batch({"Ids"});
  };
  dense(ids).Out("Out", F32({4, 1}, {65.5, 21.5, 65.5, 0.5}).Lod({0, 1, 4}));
  // With no weights, an update gate of 0 is a half, and the candidate is the third column.
  const auto gru = [](const Value& picked) -> OpRow& {
    return Row("fused_indexed_gru")
        .In("Ids", picked)
        .In("Input", F32({2, 3}, {0, 0, 8, 0, 0, 2}))
        .In("Weight", F32({1, 3}, {0}))
        .Attr("activation", "identity")
        .Batch({"Ids"});
  };
  gru(I64({3, 1}, {1, 0, 1}).Lod({0, 3})).Out("Hidden", F32({3, 1}, {1, 4.5, 3.25}).Lod({0, 3}));
  Row("fused_indexed_lstm")
      .In("Ids", I64({2, 1}, {1, 0}).Lod({0, 2}))
      .In("Input", F32({2, 4}, {8, 0, 0, 0, 4, 0, 0, 0}))
      .In("Weight", F32({1, 4}, {0}))
      .In("Bias", F32({1, 7}, {0}))
      .Attr("candidate_activation", "identity")
      .Attr("cell_activation", "identity")
      .Batch({"Ids"})
      .Out("Hidden", F32({2, 1}, {1, 2.5}).Lod({0, 2}));
  gru(I64({1, 1}, {2}).Lod({0, 1})).Out("Hidden").Fails("holds 2 at position 0");
  dense(I64({2, 1}, {0, 3})).Out("Out").Fails("holds 3 at position 1");
}

OARLOCK_OP_TESTS(ElementwiseChain) {
  const auto row = [](const Value& factors) -> OpRow& {
    return Row("fused_elementwise")
        .In("X", F32({2, 3}, {1, 2, 3, -4, 5, -6}).Lod({0, 0, 2}))
        .In("X", factors)
        .Attr("rank", 2)
        .Attr("axes", std::vector{0, 1})
        .Attr("functions", std::vector{static_cast<int>(Binary::kMul), int{Activation::kRelu},
                                       static_cast<int>(Binary::kSub)})
        .Attr("lefts", std::vector{0, 2, 3})
        .Attr("rights", std::vector{1, -1, 0})
        .Attr("parameters", std::vector<double>(9))
        .Batch({});
  };
  row(F32({3}, {2, -1, 3})).Out("Out", F32({2, 3}, {1, -2, 6, 4, -5, 6}).Lod({0, 0, 2}));
  row(F32({4}, {1})).Out("Out").Fails("cannot be broadcast together");
}

}  // namespace oarlock::harness
