#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Unique) {
  const Value x = I64({5}, {7, -2, 7, 3, -2});
  Row("unique_with_counts")
      .In("X", x)
      .Out("Out", I64({3}, {7, -2, 3}))
      .Out("Index", I32({5}, {0, 1, 0, 2, 1}))
      .Out("Count", I32({3}, {2, 2, 1}));
  Row("unique")
      .In("X", x)
      .Attr("is_sorted", true)
      .Attr("dtype", DataType::kInt64)
      .Out("Out", I64({3}, {-2, 3, 7}))
      .Out("Index", I64({5}, {2, 0, 2, 1, 0}))
      .Out("Indices", I64({3}, {1, 3, 0}))
      .Out("Counts", I64({3}, {2, 1, 2}));
  Row("unique")
      .In("X", F32({2, 3}, {1, 1, 1, 5, -4, 5}))
      .Attr("is_sorted", true)
      .Attr("axis", Dims{1})
      .Out("Out", F32({2, 2}, {1, 1, -4, 5}))
      .Out("Index", I32({3}, {1, 0, 1}));
  Row("unique").In("X", x).Attr("axis", Dims{1}).Out("Out").Fails("out of range");
}

}  // namespace oarlock::harness
