#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(SequencePool) {
  // Empty sequences come first, in the middle and last.
  const Value x = F32({5, 1}, {1, 4, 2, 5, 3}).Lod({0, 0, 4, 4, 5, 5});
  const auto pooled = [&](const char* type, double first) {
    Row("sequence_pool")
        .In("X", x)
        .Attr("pooltype", type)
        .Attr("pad_value", 9.0F)
        .Out("Out", F32({5, 1}, {9, first, 9, 3, 9}))
        .Out("MaxIndex");
  };
  pooled("SUM", 12);
  pooled("AVERAGE", 3);
  pooled("SQRT", 6);
  pooled("MAX", 5);
  pooled("MIN", 1);
  pooled("FIRST", 1);
  pooled("LAST", 5);
  Row("sequence_pool")
      .In("X", Noise({6, 2, 3}).Lod({0, 2, 3}).Lod({0, 1, 4, 6}))
      .Attr("pooltype", "SUM")
      .Out("Out", Shape({3, 2, 3}).Lod({0, 2, 3}));
  Row("sequence_pool").In("X", Noise({2, 3})).Out("Out").Fails("must have LoD");
  // Wider than a vector, and no multiple of one.
  for (const char* type : {"SQRT", "MAX", "MIN", "LAST"}) {
    Row("sequence_pool")
        .In("X", Noise({5, 19}).Lod({0, 0, 4, 4, 5, 5}))
        .Attr("pooltype", type)
        .Out("Out", Shape({5, 19}))
        .Out("MaxIndex");
  }
}

}  // namespace oarlock::harness
