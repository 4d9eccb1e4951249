#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(SequenceRearrange) {
  // Empty sequences come first, in the middle and last.
  const Offsets lod{0, 0, 3, 3, 5, 5};
  const Value x = F32({5, 1}, {1, 2, 3, 4, 5}).Lod(lod);
  const Value plain = F32({5, 1}, {1, 2, 3, 4, 5});

  Row("sequence_reverse").In("X", x).Out("Y", F32({5, 1}, {3, 2, 1, 5, 4}).Lod(lod));
  Row("sequence_reverse").In("X", plain).Out("Y").Fails("must have LoD");

  Row("sequence_expand").In("X", plain).In("Y", x).Out("Out", F32({5, 1}, {2, 2, 2, 4, 4}));
  Row("sequence_expand")
      .In("X", x)
      .In("Y", Noise({4, 1}).Lod({0, 1, 1, 2, 4, 4}).Lod({0, 1, 2, 3, 4}))
      .Attr("ref_level", 0)
      .Batch({"X", "Y"})
      .Out("Out", F32({4, 1}, {4, 5, 4, 5}).Lod({0, 0, 0, 2, 4}));
  Row("sequence_expand").In("X", Noise({2, 1})).In("Y", x).Out("Out").Fails("must have 5 rows");
  Row("sequence_expand_as")
      .In("X", plain)
      .In("Y", x)
      .Out("Out", F32({5, 1}, {2, 2, 2, 4, 4}).Lod(lod));
  Row("sequence_expand_as")
      .In("X", Noise({2, 1}))
      .In("Y", x)
      .Out("Out")
      .Fails("must have dims [5, 1]");

  Row("sequence_slice")
      .In("X", x)
      .In("Offset", I64({5, 1}, {0, 1, 0, 1, 0}))
      .In("Length", I64({5, 1}, {0, 2, 0, 1, 0}))
      .Out("Out", F32({3, 1}, {2, 3, 5}).Lod({0, 0, 2, 2, 3, 3}));
  Row("sequence_slice")
      .In("X", x)
      .In("Offset", I64({5, 1}, {0, 2, 0, 0, 0}))
      .In("Length", I64({5, 1}, {0, 2, 0, 0, 0}))
      .Out("Out")
      .Fails("hold 2 and 2 at position 1");

  const Value padded = F32({5, 3, 1}, {9, 9, 9, 1, 2, 3, 9, 9, 9, 4, 5, 9, 9, 9, 9});
  const Value lengths = I64({5}, {0, 3, 0, 2, 0});
  Row("sequence_pad")
      .In("X", x)
      .In("PadValue", F32({1}, {9}))
      .Out("Out", padded)
      .Out("Length", lengths);
  Row("sequence_pad")
      .In("X", I64({1, 3}, {1, 2, 3}).Lod({0, 1}))
      .In("PadValue", I64({1}, {7}))
      .Attr("padded_length", 2)
      .Batch({"X"})
      .Out("Out", I64({1, 2, 3}, {1, 2, 3, 7, 7, 7}));
  Row("sequence_pad")
      .In("X", F32({1, 2}, {1, 2}).Lod({0, 0, 1}))
      .In("PadValue", F32({2}, {7, 8}))
      .Batch({"X"})
      .Out("Out", F32({2, 1, 2}, {7, 8, 1, 2}));
  Row("sequence_pad")
      .In("X", x)
      .In("PadValue", F32({1}, {9}))
      .Attr("padded_length", 2)
      .Out("Out")
      .Fails("longer than padded_length 2");
  Row("sequence_unpad").In("X", padded).In("Length", lengths).Out("Out", x);
  Row("sequence_unpad")
      .In("X", padded)
      .In("Length", I64({5}, {4}))
      .Out("Out")
      .Fails("the length 4 at position 0");

  Row("sequence_concat")
      .In("X", x)
      .In("X", F32({2, 1}, {6, 7}).Lod({0, 0, 1, 2, 2, 2}))
      .Out("Out", F32({7, 1}, {1, 2, 3, 6, 7, 4, 5}).Lod({0, 0, 4, 5, 7, 7}));
  Row("sequence_concat")
      .In("X", x)
      .In("X", Noise({2, 1}).Lod({0, 2}))
      .Out("Out")
      .Fails("must have 5 sequences");
}

}  // namespace oarlock::harness
