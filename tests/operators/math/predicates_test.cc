#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Predicates) {
  const auto compared = [](const char* type, const Numbers& result) {
    Row(type)
        .In("X", F32({4}, {1, 2, 3, NAN}))
        .In("Y", F32({1}, {2}))
        .Out("Out", Bool({4}, result));
  };
  compared("equal", {0, 1, 0, 0});
  compared("not_equal", {1, 0, 1, 1});
  compared("less_than", {1, 0, 0, 0});
  compared("less_equal", {1, 1, 0, 0});
  compared("greater_than", {0, 0, 1, 0});
  compared("greater_equal", {0, 1, 1, 0});
  Row("less_than").In("X", F32({1}, {0})).In("Y", F32({1}, {1e-9})).Out("Out", Bool({1}, {1}));
  Row("less_than")
      .In("X", I32({2}, {1, 5}))
      .In("Y", I64({2}, {1e10, 5}))
      .Out("Out", Bool({2}, {1, 0}));
  Row("equal")
      .In("X", Noise({2}))
      .In("Y", Noise({3}))
      .Out("Out")
      .Fails("cannot be broadcast together");

  const auto joined = [](const char* type, const Numbers& result) {
    Row(type)
        .In("X", Bool({2, 1}, {0, 1}))
        .In("Y", Bool({1, 2}, {0, 1}))
        .Out("Out", Bool({2, 2}, result));
  };
  joined("logical_and", {0, 0, 0, 1});
  joined("logical_or", {0, 1, 1, 1});
  joined("logical_xor", {0, 1, 1, 0});
  Row("logical_not").In("X", F32({2}, {0, 0.5})).Out("Out", Bool({2}, {1, 0}));

  const Value special = F32({3}, {1, -INFINITY, NAN});
  Row("isfinite_v2").In("X", special).Out("Out", Bool({3}, {1, 0, 0}));
  Row("isinf_v2").In("X", special).Out("Out", Bool({3}, {0, 1, 0}));
  Row("isnan_v2").In("X", special).Out("Out", Bool({3}, {0, 0, 1}));
  Row("isfinite").In("X", special).Out("Out", Bool({1}, {0}));
  Row("isfinite").In("X", Noise({3})).Out("Out", Bool({1}, {1}));
  Row("isinf").In("X", special).Out("Out", Bool({1}, {1}));
  Row("isnan").In("X", F32({2}, {1, INFINITY})).Out("Out", Bool({1}, {0}));
}

}  // namespace oarlock::harness
