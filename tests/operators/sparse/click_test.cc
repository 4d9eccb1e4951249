#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Cvm) {
  const double ln2 = std::log(2.0);
  const Value x = F32({3, 3}, {3, 1, 5, 1, 0, 6, 0, 0, 7});
  Row("cvm")
      .In("X", x)
      .In("CVM", F32({3, 2}, {2, 3, 4, 5, 6, 7}))
      .Out("Y", F32({3, 3}, {2 * ln2, -ln2, 5, ln2, -ln2, 6, 0, 0, 7}))
      .Grad("X", F32({3, 3}, {2, 3, 1, 4, 5, 1, 6, 7, 1}));
  Row("cvm")
      .In("X", x.Lod({0, 0, 2, 2, 3, 3}))
      .In("CVM", F32({5, 2}, {9, 9, 2, 3, 9, 9, 4, 5, 9, 9}))
      .Attr("use_cvm", false)
      .Out("Y", F32({3, 1}, {5, 6, 7}).Lod({0, 0, 2, 2, 3, 3}))
      .Grad("X", F32({3, 3}, {2, 3, 1, 2, 3, 1, 4, 5, 1}).Lod({0, 0, 2, 2, 3, 3}));
  Row("cvm").In("X", Noise({2, 1})).In("CVM", Noise({2, 2})).Out("Y").Fails("2 columns or more");

  const Value slot = x.Lod({0, 0, 1, 3});
  const Value increments = F32({3, 2}, {9, 9, 2, 3, 4, 5});
  const Value grad = F32({3, 3}, {2, 3, 1, 4, 5, 1, 4, 5, 1}).Lod({0, 0, 1, 3});
  Row("fusion_seqpool_concat")
      .In("X", slot)
      .In("X", F32({3, 1}, {1, 3, 8}).Lod({0, 2, 3, 3}))
      .Attr("pooltype", "AVERAGE")
      .Out("Out", F32({3, 4}, {0, 0, 0, 2, 3, 1, 5, 8, 0.5, 0, 6.5, 0}).Lod({0, 1, 2, 3}));
  Row("fusion_seqpool_concat")
      .In("X", slot)
      .In("X", x.Lod({0, 3}))
      .Out("Out")
      .Fails("must have 3 sequences");
  Row("fusion_seqpool_cvm_concat")
      .In("X", slot)
      .In("CVM", increments)
      .Out("Out", F32({3, 3}, {0, 0, 0, 2 * ln2, -ln2, 5, ln2, -ln2, 13}).Lod({0, 1, 2, 3}))
      .Grad("X", grad);
  Row("fused_seqpool_cvm")
      .In("X", slot)
      .In("CVM", increments)
      .Attr("use_cvm", false)
      .Attr("pad_value", 4.0F)
      .Out("Out", F32({3, 1}, {4, 5, 13}))
      .Grad("X", grad);
}

OARLOCK_OP_TESTS(DataNorm) {
  // The means are 1 and 2, and the scales 2 and 1/2.
  const auto row = [](const Value& x) -> OpRow& {
    return Row("data_norm")
        .In("X", x)
        .In("BatchSize", F32({2}, {4, 4}))
        .In("BatchSum", F32({2}, {4, 8}))
        .In("BatchSquareSum", F32({2}, {1, 16}))
        .Attr("epsilon", 0.5F)
        .Out("Means", F32({2}, {1, 2}))
        .Out("Scales", F32({2}, {2, 0.5}));
  };
  const Value x = F32({3, 2}, {2, 4, 0, 6, 3, 0});
  row(x)
      .In("scale_w", F32({2}, {1, 2}))
      .In("bias", F32({2}, {0, 10}))
      .Attr("enable_scale_and_shift", true)
      .Out("Y", F32({3, 2}, {2, 12, -2, 14, 4, 8}))
      .Grad("BatchSize", F32({2}, {3, 3}))
      .Grad("BatchSum", F32({2}, {5, 10}))
      .Grad("BatchSquareSum", F32({2}, {7.5, 25.5}));
  row(x)
      .Attr("slot_dim", 2)
      .Out("Y", F32({3, 2}, {2, 1, 0, 0, 4, -1}))
      .Grad("X", F32({3, 2}, {2, 0.5, 0, 0, 2, 0.5}))
      .Grad("BatchSize", F32({2}, {1, 1}))
      .Grad("BatchSum", F32({2}, {2.5, 2}))
      .Grad("BatchSquareSum", F32({2}, {3.5, 5}));
  row(F32({70, 2}, {3}))
      .Out("Y")
      .Grad("BatchSize", F32({2}, {70}))
      .Grad("BatchSum", F32({2}, {210}))
      .Grad("BatchSquareSum", F32({2}, {315, 105}));
  row(x).Attr("slot_dim", 3).Out("Y").Fails("multiple of slot_dim");
}

OARLOCK_OP_TESTS(ChosenWeights) {
  const auto attention = [](const Value& x, const Value& weights, double last_peer) -> OpRow& {
    return Row("rank_attention")
        .In("X", x)
        .In("RankOffset", I32({4, 5}, {2,  1,  2,  2,  0,   //
                                       -1, -1, -1, -1, -1,  //
                                       1,  1,  2,  2,  0,   //
                                       2,  -1, -1, 2,  last_peer}))
        .In("RankParam", weights)
        .Attr("MaxRank", 2)
        .Batch({"X", "RankOffset"});
  };
  const Value x = F32({4, 1}, {1, 2, 3, 4});
  const Value weights = F32({4, 1}, {1, 2, 3, 5});
  attention(x, weights, 3)
      .Out("Out", F32({4, 1}, {14, 0, 5, 20}))
      .Out("InputHelp", F32({4, 2}, {3, 1, 0, 0, 3, 1, 0, 4}))
      .Out("InsRank", F32({4, 1}, {2, -1, 1, 2}));
  attention(Noise({4, 3}), Noise({12, 5}), 3).Out("Out", Shape({4, 5}));
  attention(x, weights, 4).Out("Out").Fails("holds 4 at position 19");

  Row("batch_fc")
      .In("Input", F32({2, 1, 2}, {1, 2, 3, 4}))
      .In("W", F32({2, 2, 1}, {1, 10, 2, 3}))
      .In("Bias", F32({2, 1}, {5, -20}))
      .Out("Out", F32({2, 1, 1}, {26, -2}));
  Row("batch_fc")
      .In("Input", Noise({2, 3, 4}))
      .In("W", Noise({2, 4, 5}))
      .In("Bias", Noise({2, 5}))
      .Out("Out", Shape({2, 3, 5}));
  Row("batch_fc")
      .In("Input", Noise({2, 3, 4}))
      .In("W", Noise({2, 3, 5}))
      .In("Bias", Noise({2, 5}))
      .Out("Out")
      .Fails("must have dims");
}

OARLOCK_OP_TESTS(Instances) {
  // XXH64 of no bytes with seed 0 is 0xEF46DB3751D8E999.
  Row("hash").In("X", I64({1, 0}, {})).Attr("mod_by", 65536).Out("Out", I64({1, 1, 1}, {0xE999}));
  Row("hash")
      .In("X", I32({3, 2}, {1, 2, 3, 4, 5, 6}).Lod({0, 0, 3}))
      .Attr("num_hash", 4)
      .Out("Out", Shape({3, 4, 1}, DataType::kInt32).Lod({0, 0, 3}));
  Row("hash").In("X", I64({1, 1}, {1})).Attr("mod_by", 0).Out("Out").Fails("at least 1");

  const auto filter = [](const Value& x, double tag) -> OpRow& {
    return Row("filter_by_instag")
        .In("Ins", x)
        .In("Ins_tag", I64({4, 1}, {7, 8, 9, 8}).Lod({0, 2, 3, 4}))
        .In("Filter_tag", I64({2}, {100, tag}))
        .Attr("out_val_if_empty", 6);
  };
  const Value x = F32({4, 1}, {1, 2, 3, 4});
  filter(x.Lod({0, 1, 2, 4}), 8)
      .Out("Out", F32({3, 1}, {1, 3, 4}).Lod({0, 1, 3}))
      .Out("LossWeight", F32({2, 1}, {1, 1}).Lod({0, 1, 2}))
      .Out("IndexMap", I64({2, 3}, {0, 0, 1, 1, 2, 2}).Lod({0, 1, 2}));
  filter(x.Lod({0, 1, 2, 4}), 5)
      .Out("Out", F32({1, 1}, {6}).Lod({0, 1}))
      .Out("LossWeight", F32({1, 1}, {0}).Lod({0, 1}))
      .Out("IndexMap");
  filter(x, 8).Out("Out").Fails("must have tags for 4 instances");
}

}  // namespace oarlock::harness
