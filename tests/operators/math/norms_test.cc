#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Norms) {
  Row("logsumexp")
      .In("X", F32({2, 2}, {0, std::log(3), 100, 100}))
      .Attr("axis", Dims{1})
      .Out("Out", F32({2}, {std::log(4), 100 + std::log(2)}));
  Row("logsumexp").In("X", Noise({2})).Attr("axis", Dims{1}).Out("Out").Fails("out of range");

  const Value x = F32({2, 2}, {3, -4, -5, 12});
  const auto norm = [&](float order, const Numbers& result) {
    Row("p_norm").In("X", x).Attr("porder", order).Out("Out", F32({2}, result));
  };
  norm(0, {2, 2});
  norm(1, {7, 17});
  norm(2, {5, 13});
  norm(3, {std::cbrt(91), std::cbrt(1853)});
  norm(INFINITY, {4, 12});
  norm(-INFINITY, {3, 5});
  Row("p_norm")
      .In("X", x)
      .Attr("asvector", true)
      .Attr("keepdim", true)
      .Out("Out", F32({1, 1}, {std::sqrt(194)}));
  Row("l1_norm").In("X", x).Out("Out", F32({}, {24}));
  Row("squared_l2_norm").In("X", x).Out("Out", F32({1}, {194}));

  const Value repeated = F32({2, 2}, {1, 2, 2, 2}).Rows({4, 4}, 9);
  Row("squared_l2_norm").In("X", repeated).Out("Out", F32({1}, {25}));
  Row("clip_by_norm")
      .In("X", repeated)
      .Attr("max_norm", 1.0F)
      .Out("Out", F32({1, 2}, {0.6, 0.8}).Rows({4}, 9));
  Row("clip_by_norm")
      .In("X", F32({2}, {3, 4}))
      .Attr("max_norm", 2.5F)
      .Out("Out", F32({2}, {1.5, 2}));
  Row("clip_by_norm").In("X", x).Attr("max_norm", 20.0F).Out("Out", x);
  Row("clip_by_norm").In("X", x).Attr("max_norm", 0.0F).Out("Out").Fails("must be above 0");
}

}  // namespace oarlock::harness
