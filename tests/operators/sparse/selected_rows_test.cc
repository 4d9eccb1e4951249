#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(SelectedRowsOps) {
  const Value dense = F32({3, 2}, {1, 2, 3, 4, 5, 6});
  const Value sparse = F32({3, 2}, {10, 20, 30, 40, 50, 60}).Rows({2, 0, 2}, 3);
  Row("sum").In("X", dense).Out("Out", dense);
  Row("sum")
      .In("X", dense)
      .In("X", dense.Lod({0, 0, 3}))
      .In("X", F32({3, 2}, {1}))
      .Out("Out", F32({3, 2}, {3, 5, 7, 9, 11, 13}).Lod({0, 0, 3}));
  Row("sum")
      .In("X", I64({2}, {1, 2}))
      .In("X", I64({0}, {}))
      .In("X", I64({2}, {5}))
      .Out("Out", I64({2}, {6, 7}));
  Row("sum")
      .In("X", sparse)
      .In("X", dense)
      .Out("Out", F32({3, 2}, {31, 42, 3, 4, 65, 86}))
      .Batch({});
  Row("sum")
      .In("X", F32({2, 1}, {1, 2}).Rows({4, 4}, 9))
      .In("X", F32({1, 1}, {5}).Rows({4}, 9))
      .Out("Out", F32({1, 1}, {8}).Rows({4}, 9));
  Row("sum").In("X", dense).In("X", F32({2, 3}, {1})).Out("Out").Fails("must have dims [3, 2]");
  Row("merge_selected_rows")
      .In("X", sparse)
      .Out("Out", F32({2, 2}, {30, 40, 60, 80}).Rows({0, 2}, 3));
  Row("merge_selected_rows").In("X", dense).Out("Out").Fails("must be a SelectedRows");
  Row("get_tensor_from_selected_rows")
      .In("X", sparse)
      .Out("Out", F32({3, 2}, {10, 20, 30, 40, 50, 60}));
  Row("get_tensor_from_selected_rows").In("X", dense).Out("Out").Fails("must be a SelectedRows");
}

}  // namespace oarlock::harness
