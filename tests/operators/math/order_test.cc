#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Order) {
  const Value x = F32({2, 3}, {2, -1, 5, 4, 3, -6});
  Row("arg_max").In("X", x).Attr("axis", 1).Out("Out", I64({2}, {2, 0}));
  Row("arg_min")
      .In("X", x)
      .Attr("keepdims", true)
      .Attr("dtype", DataType::kInt32)
      .Out("Out", I32({1, 3}, {0, 0, 1}))
      .Batch({});
  Row("arg_min").In("X", x).Attr("flatten", true).Out("Out", I64({}, {5})).Batch({});
  for (const char* type : {"arg_max", "arg_min"}) {
    Row(type)
        .In("X", F32({2, 3}, {1, NAN, NAN, -0.0, 0, 0}))
        .Attr("axis", 1)
        .Out("Out", I64({2}, {1, 0}));
    Row(type).In("X", F32({2, 0}, {})).Attr("axis", 1).Out("Out").Fails("must not be empty");
  }

  Row("argsort")
      .In("X", x)
      .Out("Out", F32({2, 3}, {-1, 2, 5, -6, 3, 4}))
      .Out("Indices", I64({2, 3}, {1, 0, 2, 2, 1, 0}));
  Row("argsort")
      .In("X", x)
      .Attr("axis", 0)
      .Attr("descending", true)
      .Out("Out", F32({2, 3}, {4, 3, 5, 2, -1, -6}))
      .Out("Indices", I64({2, 3}, {1, 1, 0, 0, 0, 1}));
  Row("top_k")
      .In("X", x.Lod({0, 2}))
      .Out("Out", F32({2, 1}, {5, 4}).Lod({0, 2}))
      .Out("Indices", I64({2, 1}, {2, 0}).Lod({0, 2}));
  Row("top_k")
      .In("X", x)
      .In("K", I32({1}, {2}))
      .Out("Out", F32({2, 2}, {5, 2, 4, 3}))
      .Out("Indices", I64({2, 2}, {2, 0, 0, 1}));
  Row("top_k_v2")
      .In("X", I64({1, 9}, {5, 3, 8, 3, 9, 1, 3, 7, 4}))
      .Attr("k", 3)
      .Attr("largest", false)
      .Out("Out", I64({1, 3}, {1, 3, 3}))
      .Out("Indices", I64({1, 3}, {5, 1, 3}));
  Row("top_k_v2").In("X", x).Attr("k", 4).Out("Out").Out("Indices").Fails("at least k = 4");
}

}  // namespace oarlock::harness
