#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(LookupTable) {
  const Value table = F32({4, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  const Value ids = I64({3, 1}, {3, 1, 3}).Lod({0, 0, 2, 3, 3});
  for (const bool sparse : {false, true}) {
    Row("lookup_table")
        .In("Ids", ids)
        .In("W", table)
        .Attr("is_sparse", sparse)
        .Batch({"Ids"})
        .Out("Out", F32({3, 2}, {7, 8, 3, 4, 7, 8}).Lod({0, 0, 2, 3, 3}));
    Row("fused_embedding_seq_pool")
        .In("Ids", ids)
        .In("W", table)
        .Attr("is_sparse", sparse)
        .Batch({"Ids"})
        .Out("Out", F32({4, 2}, {0, 0, 10, 12, 7, 8, 0, 0}));
  }
  Row("lookup_table_v2")
      .In("Ids", I32({1, 2}, {1, 2}))
      .In("W", table)
      .Attr("padding_idx", 1)
      .Out("Out", F32({1, 2, 2}, {0, 0, 5, 6}));
  // The sparse gradient keeps the padding's rows.
  Row("lookup_table_v2")
      .In("Ids", I64({2}, {1, 2}))
      .In("W", table)
      .Attr("padding_idx", 1)
      .Attr("is_sparse", true)
      .Out("Out")
      .Grad("W", F32({2, 2}, {1}).Rows({1, 2}, 4));
  Row("lookup_table")
      .In("Ids", I64({2, 1}, {0, 4}))
      .In("W", table)
      .Out("Out")
      .Fails("holds 4 at position 1");
  Row("lookup_table")
      .In("Ids", I64({1, 1}, {-1}))
      .In("W", table)
      .Out("Out")
      .Fails("holds -1 at position 0");
}

OARLOCK_OP_TESTS(TableStep) {
  const Value table = F32({3, 2}, {1, 2, 3, 4, 5, 6});
  const Value ragged = I64({3, 1}, {0, 2, 2}).Lod({0, 0, 3});
  const Value plain = I64({2, 1}, {1, 2});
  const auto pool = [&](const Value& ids) -> OpRow& {
    return Row("fused_table_pool")
        .In("Ids", ragged)
        .In("Ids", ids)
        .In("W", table)
        .In("W", table)
        .In("Dense", F32({2, 1}, {8, 9}))
        .Attr("is_dense", std::vector{0, 1, 0})
        .Attr("pooltypes", Names{"SUM", "NONE"})
        .Attr("padding_idx", Dims{-1, 2})
        .Attr("pad_values", std::vector{7.0F, 0.0F})
        .Attr("row_dims", Dims{5})
        .Batch({"Ids", "Dense"});
  };
  pool(plain).Out("Out", F32({2, 5}, {7, 7, 8, 3, 4, 11, 14, 9, 0, 0}));
  pool(I64({2, 1}, {1, 3})).Out("Out").Fails("holds 3 at position 1");
  const Value grads = F32({2, 4}, {1, 1, 10, 20, 3, 6, 30, 40});
  Row("fused_table_gradient")
      .In("Ids", ragged)
      .In("Ids", plain)
      .In("W", table)
      .In("Grads", grads)
      .In("Grads", grads)
      .Attr("pooltypes", Names{"AVERAGE", "NONE"})
      .Attr("columns", Dims{0, 2})
      .Batch({"Ids", "Grads"})
      .Out("Out", F32({3, 2}, {1, 2, 10, 20, 32, 44}).Rows({0, 1, 2}, 3));
}

}  // namespace oarlock::harness
