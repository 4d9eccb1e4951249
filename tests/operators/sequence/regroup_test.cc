#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(SequenceRegroup) {
  const Numbers values{1, 2, 3, 4, 5, 6};
  const Offsets lod{0, 0, 2, 2, 3, 3};
  const Value plain = F32({3, 2}, values);
  Row("sequence_reshape")
      .In("X", plain.Lod(lod))
      .Attr("new_dim", 1)
      .Out("Out", F32({6, 1}, values).Lod({0, 0, 4, 4, 6, 6}));
  Row("sequence_reshape")
      .In("X", plain.Lod(lod))
      .Attr("new_dim", 3)
      .Out("Out")
      .Fails("a multiple of 3 values");

  Row("lod_reset").In("X", plain).Attr("target_lod", lod).Out("Out", plain.Lod(lod)).Batch({});
  Row("lod_reset")
      .In("X", plain.Lod({0, 3}))
      .In("Y", I64({3, 1}, {0}).Lod(lod))
      .Out("Out", plain.Lod(lod));
  Row("lod_reset")
      .In("X", plain)
      .In("Y", I32({3}, {0, 1, 3}))
      .Out("Out", plain.Lod({0, 1, 3}))
      .Batch({});
  Row("lod_reset")
      .In("X", plain.Lod(lod))
      .Attr("target_lod", Offsets{0, 0, 1, 3})
      .Attr("append", true)
      .Out("Out", plain.Lod(lod).Lod({0, 0, 1, 3}))
      .Batch({});
  Row("lod_reset")
      .In("X", plain)
      .Attr("target_lod", Offsets{0, 4})
      .Out("Out")
      .Fails("must have the 4 rows");
}

}  // namespace oarlock::harness
