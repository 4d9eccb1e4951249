#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(SequenceTokens) {
  const Offsets lod{0, 0, 3, 3, 4, 4};
  const Value ids = I64({4, 1}, {1, 0, 1, 0}).Lod(lod);
  Row("sequence_enumerate")
      .In("X", ids)
      .Attr("win_size", 2)
      .Attr("pad_value", 9)
      .Out("Out", I64({4, 2}, {1, 0, 0, 1, 1, 9, 0, 9}).Lod(lod));
  Row("sequence_enumerate")
      .In("X", I64({1, 2}, {0}).Lod({0, 1}))
      .Attr("win_size", 2)
      .Out("Out")
      .Fails("one value in a row");
  Row("sequence_erase")
      .In("X", ids)
      .Attr("tokens", std::vector{5, 0})
      .Out("Out", I64({2, 1}, {1}).Lod({0, 0, 2, 2, 2, 2}));
  Row("sequence_erase").In("X", I64({2, 1}, {0})).Out("Out").Fails("must have LoD");

  const Value lengths = I64({5}, {0, 2, 0, 1, 0});
  Row("sequence_mask").In("X", lengths).Out("Y", I64({5, 2}, {0, 0, 1, 1, 0, 0, 1, 0, 0, 0}));
  Row("sequence_mask")
      .In("X", lengths)
      .Attr("maxlen", 1)
      .Attr("out_dtype", DataType::kBool)
      .Out("Y", Bool({5, 1}, {0, 1, 0, 1, 0}));
  Row("sequence_mask")
      .In("X", I32({2}, {1, 2}))
      .In("MaxLenTensor", I32({1}, {3}))
      .Attr("out_dtype", DataType::kFloat32)
      .Out("Y", F32({2, 3}, {1, 0, 0, 1, 1, 0}));
  Row("sequence_mask")
      .In("X", lengths)
      .In("MaxLenTensor", I32({2}, {3}))
      .Out("Y")
      .Fails("must hold one value");

  const Value updates = F32({4, 1}, {1, 2, 3, 4}).Lod(lod);
  Row("sequence_scatter")
      .In("X", F32({5, 2}, {1}))
      .In("Ids", ids)
      .In("Updates", updates)
      .Batch({"X", "Ids", "Updates"})
      .Out("Out", F32({5, 2}, {1, 1, 3, 5, 1, 1, 5, 1, 1, 1}));
  Row("sequence_scatter")
      .In("X", F32({5, 1}, {1}))
      .In("Ids", ids)
      .In("Updates", updates)
      .Out("Out")
      .Fails("holds 1 at position 0");

  const Value steps = I64({3, 1, 2}, {1, 2, 3, 4, 5, 6});
  Row("gather_tree")
      .In("Ids", steps)
      .In("Parents", I64({3, 1, 2}, {0, 0, 1, 1, 1, 0}))
      .Out("Out", I64({3, 1, 2}, {2, 2, 4, 3, 5, 6}));
  Row("gather_tree")
      .In("Ids", steps)
      .In("Parents", I64({3, 1, 2}, {2}))
      .Out("Out")
      .Fails("holds 2 at position 0");
}

}  // namespace oarlock::harness
