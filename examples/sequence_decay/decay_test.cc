#include "tests/harness/op_harness.h"
using namespace oarlock::harness;

OARLOCK_OP_TESTS(SequenceDecay) {
  Row("sequence_decay")
      .In("X", F32({3, 1}, {4, 2, 1}).Lod({0, 2, 2, 3}))
      .Attr("rate", 0.5F)
      .Out("Out", F32({3, 1}, {4, 4, 1}).Lod({0, 2, 2, 3}));
}
