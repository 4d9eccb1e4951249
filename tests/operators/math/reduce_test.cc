#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Reduce) {
  const Value x = F32({2, 3}, {1, 5, 3, 4, 2, 6}).Lod({0, 2});
  const auto folded = [&](const char* type, const Numbers& rows, const Numbers& columns,
                          double all) {
    Row(type)
        .In("X", x)
        .Attr("dim", Dims{-1})
        .Attr("keep_dim", true)
        .Out("Out", F32({2, 1}, rows).Lod({0, 2}));
    Row(type).In("X", x).Out("Out", F32({3}, columns));
    Row(type).In("X", x).Attr("reduce_all", true).Out("Out", F32({}, {all}));
  };
  folded("reduce_sum", {9, 12}, {5, 7, 9}, 21);
  folded("reduce_mean", {3, 4}, {2.5, 3.5, 4.5}, 3.5);
  folded("reduce_prod", {15, 48}, {4, 10, 18}, 720);
  folded("reduce_max", {5, 6}, {4, 5, 6}, 6);
  folded("reduce_min", {1, 2}, {1, 2, 3}, 1);
  Row("mean").In("X", x).Out("Out", F32({}, {3.5}));
  Row("mean").In("X", F32({0, 3}, {})).Out("Out", F32({}, {0}));

  Row("reduce_sum")
      .In("X", F32({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}))
      .Attr("dim", Dims{0, 2})
      .Out("Out", F32({2}, {14, 22}));
  Row("reduce_sum").In("X", I64({3}, {1, 2, 4e15})).Out("Out", I64({}, {4e15 + 3}));
  Row("reduce_sum").In("X", Bool({3}, {1, 0, 1})).Out("Out", I64({}, {2}));
  Row("reduce_sum")
      .In("X", I32({2}, {INT32_MAX}))
      .Attr("out_dtype", DataType::kInt64)
      .Out("Out", I64({}, {2.0 * INT32_MAX}));
  Row("reduce_prod")
      .In("X", F32({2, 3}, {0, 2, 3, 0, 0, 4}))
      .Attr("dim", Dims{1})
      .Out("Out", F32({2}, {0}))
      .Grad("X", F32({2, 3}, {6, 0, 0, 0, 0, 0}));
  Row("reduce_max")
      .In("X", F32({3}, {2, 1, 2}))
      .Out("Out", F32({}, {2}))
      .Grad("X", F32({3}, {1, 0, 1}));
  Row("reduce_sum").In("X", x).Attr("dim", Dims{2}).Out("Out").Fails("axis 2 is out of range");

  const Value truths = Bool({3, 2}, {0, 0, 0, 1, 1, 1});
  Row("reduce_any").In("X", truths).Attr("dim", Dims{1}).Out("Out", Bool({3}, {0, 1, 1}));
  Row("reduce_all").In("X", truths).Attr("dim", Dims{1}).Out("Out", Bool({3}, {0, 0, 1}));
}

}  // namespace oarlock::harness
