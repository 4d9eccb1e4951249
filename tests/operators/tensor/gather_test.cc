#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Gather) {
  const Value x = F32({3, 2}, {1, 2, 3, 4, 5, 6});
  Row("gather")
      .In("X", x)
      .In("Index", I32({3, 1}, {2, 0, 2}))
      .Out("Out", F32({3, 2}, {5, 6, 1, 2, 5, 6}));
  Row("gather")
      .In("X", x)
      .In("Index", I64({}, {1}))
      .In("Axis", I32({1}, {1}))
      .Out("Out", F32({3}, {2, 4, 6}));
  Row("gather").In("X", x).In("Index", I64({2}, {0, 3})).Out("Out").Fails("holds 3 at position 1");
  Row("index_select")
      .In("X", x)
      .In("Index", I64({2}, {1, 1}))
      .Attr("dim", -1)
      .Out("Out", F32({3, 2}, {2, 2, 4, 4, 6, 6}));
  Row("index_select")
      .In("X", x)
      .In("Index", I64({1}, {-1}))
      .Out("Out")
      .Fails("holds -1 at position 0");
  Row("gather_nd")
      .In("X", x)
      .In("Index", I64({2, 2}, {2, 1, 0, 1}))
      .Out("Out", F32({2}, {6, 2}))
      .Batch({"Index"});
  Row("gather_nd").In("X", x).In("Index", I64({1}, {1})).Out("Out", F32({2}, {3, 4})).Batch({});
  Row("gather_nd")
      .In("X", x)
      .In("Index", I64({2, 2}, {0, 0, 0, 2}))
      .Out("Out")
      .Fails("holds [0, 2] at position 1");
  Row("index_sample")
      .In("X", x)
      .In("Index", I32({3, 2}, {1, 0, 0, 0, 1, 1}))
      .Out("Out", F32({3, 2}, {2, 1, 3, 3, 6, 6}));
  Row("index_sample")
      .In("X", x)
      .In("Index", I32({3, 1}, {2}))
      .Out("Out")
      .Fails("holds 2 at position 0");
}

OARLOCK_OP_TESTS(Scatter) {
  const Value x = F32({4, 1}, {1, 2, 3, 4});
  const Value ids = I64({3, 1}, {2, 0, 2});
  const Value updates = F32({3, 1}, {10, 20, 30});
  Row("scatter")
      .In("X", x)
      .In("Ids", ids)
      .In("Updates", updates)
      .Out("Out", F32({4, 1}, {20, 2, 30, 4}))
      .Batch({"Ids", "Updates"});
  Row("scatter")
      .In("X", x)
      .In("Ids", ids)
      .In("Updates", updates)
      .Attr("overwrite", false)
      .Out("Out", F32({4, 1}, {20, 2, 40, 4}))
      .Batch({"Ids", "Updates"});
  Row("scatter_nd_add")
      .In("X", x)
      .In("Index", ids)
      .In("Updates", updates)
      .Out("Out", F32({4, 1}, {21, 2, 43, 4}))
      .Batch({"Index", "Updates"});
  Row("scatter")
      .In("X", x)
      .In("Ids", I64({3}, {4}))
      .In("Updates", updates)
      .Out("Out")
      .Fails("holds 4 at position 0");
  Row("scatter_nd_add")
      .In("X", x)
      .In("Index", ids)
      .In("Updates", x)
      .Out("Out")
      .Fails("must have dims [3, 1]");
}

}  // namespace oarlock::harness
