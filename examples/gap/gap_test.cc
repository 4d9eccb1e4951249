#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Gap) {
  Row("gap").In("X", F32({1, 2, 1, 2}, {1, 2, 3, 5})).Out("Out", F32({1, 2, 1, 1}, {1.5, 4}));
  Row("gap").In("X", Noise({2, 3})).Out("Out").Fails("must have rank 4");
}

}  // namespace oarlock::harness
