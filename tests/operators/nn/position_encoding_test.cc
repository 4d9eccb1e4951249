#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(PositionEncoding) {
  Row("add_position_encoding")
      .In("X", F32({1, 2, 4}, {1}))
      .Attr("alpha", 2.0F)
      .Out("Out", F32({1, 2, 4}, {2, 2, 3, 3, 2 + std::sin(1.0), 2.0001, 2 + std::cos(1.0), 3}));
  Row("add_position_encoding")
      .In("X", F32({3, 2}, {0}).Lod({0, 1, 1, 3}))
      .Attr("beta", 100.0F)
      .Out("Out", F32({3, 2}, {0, 100, 0, 100, 0.01, 100}).Lod({0, 1, 1, 3}));
  Row("add_position_encoding")
      .In("X", Noise({1, 2, 3}))
      .Out("Out")
      .Fails("must have an even width");
}

}  // namespace oarlock::harness
