#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(FasterRelu) {
  Row("relu").In("X", F32({3}, {-1, 0.5, 2})).Out("Out", F32({3}, {0, 0.5, 2}));
}

}  // namespace oarlock::harness
