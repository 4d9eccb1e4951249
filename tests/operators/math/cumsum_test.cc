#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Cumsum) {
  const Value x = F32({2, 3}, {1, 2, 3, 4, 5, 6});
  Row("cumsum").In("X", x).Out("Out", F32({2, 3}, {1, 3, 6, 4, 9, 15}));
  Row("cumsum")
      .In("X", x)
      .Attr("axis", 0)
      .Attr("reverse", true)
      .Out("Out", F32({2, 3}, {5, 7, 9, 4, 5, 6}));
  Row("cumsum")
      .In("X", x)
      .Attr("flatten", true)
      .Attr("exclusive", true)
      .Out("Out", F32({6}, {0, 1, 3, 6, 10, 15}));
  Numbers sums(17, -2);
  sums.resize(34, -4);
  Row("cumsum").In("X", I32({2, 17}, {-2})).Attr("axis", 0).Out("Out", I32({2, 17}, sums));
  Row("cumsum").In("X", x).Attr("axis", 2).Out("Out").Fails("out of range");
}

}  // namespace oarlock::harness
