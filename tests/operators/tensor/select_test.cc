#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Select) {
  const Value x = F32({2, 2}, {1, 2, 3, 4});
  const Value y = F32({2, 2}, {5, 6, 7, 8});
  const Value mask = Bool({2, 2}, {0, 1, 1, 0});
  Row("where").In("Condition", mask).In("X", x).In("Y", y).Out("Out", F32({2, 2}, {5, 2, 3, 8}));
  Row("where")
      .In("Condition", mask)
      .In("X", x)
      .In("Y", Noise({2}))
      .Out("Out")
      .Fails("must have dims [2, 2]");
  Row("where_index").In("Condition", mask).Out("Out", I64({2, 2}, {0, 1, 1, 0}));
  Row("where_index").In("Condition", F32({2}, {0})).Out("Out", I64({0, 1}, {}));
  Row("masked_select").In("X", x).In("Mask", mask).Out("Y", F32({2}, {2, 3}));
  Row("masked_select")
      .In("X", Noise({4}))
      .In("Mask", mask)
      .Out("Y")
      .Fails("cannot be broadcast together");
  Row("masked_select")
      .In("X", F32({2}, {1, 2}))
      .In("Mask", mask)
      .Out("Y", F32({2}, {2, 1}))
      .Batch({"Mask"});
  Row("multiplex")
      .In("Ids", I32({2, 1}, {1, 0}))
      .In("X", x)
      .In("X", y)
      .Out("Out", F32({2, 2}, {5, 6, 3, 4}));
  Row("multiplex")
      .In("Ids", I32({2, 1}, {1, 0}))
      .In("X", x)
      .Out("Out")
      .Fails("holds 1 at position 0");

  Row("one_hot")
      .In("X", I64({2, 1}, {2, 0}).Lod({0, 2}))
      .Attr("depth", 3)
      .Out("Out", F32({2, 3}, {0, 0, 1, 1, 0, 0}).Lod({0, 2}));
  Row("one_hot_v2")
      .In("X", I32({2}, {5, 1}))
      .In("depth_tensor", I32({1}, {2}))
      .Attr("allow_out_of_range", true)
      .Attr("dtype", DataType::kInt64)
      .Out("Out", I64({2, 2}, {0, 0, 0, 1}));
  Row("one_hot_v2")
      .In("X", I32({2}, {0, 5}))
      .Attr("depth", 2)
      .Out("Out")
      .Fails("holds 5 at position 1");

  const auto shard = [](const Value& ids) -> OpRow& {
    return Row("shard_index")
        .In("X", ids)
        .Attr("index_num", 5)
        .Attr("nshards", 2)
        .Attr("shard_id", 1);
  };
  shard(I32({3, 1}, {2, 3, 4})).Out("Out", I32({3, 1}, {-1, 0, 1}));
  shard(I64({1, 1}, {5})).Out("Out").Fails("holds 5 at position 0");
}

}  // namespace oarlock::harness
