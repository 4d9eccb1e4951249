#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Join) {
  const Value a = F32({2, 2}, {1, 2, 3, 4});
  const Value b = F32({2, 2}, {5, 6, 7, 8});
  const Value column = F32({2, 1}, {8, 9});
  const Value wide = F32({2, 3}, {1, 2, 8, 3, 4, 9});
  const Value tall = F32({4, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  Row("concat")
      .In("X", a.Lod({0, 2}))
      .In("X", F32({2, 0}, {}))
      .In("X", column)
      .Attr("axis", -1)
      .Out("Out", wide.Lod({0, 2}));
  Row("concat").In("X", a.Lod({0, 1, 2})).In("X", b.Lod({0, 2})).Out("Out", tall.Lod({0, 1, 2, 4}));
  Row("concat").In("X", a).In("X", column).In("AxisTensor", I32({1}, {1})).Out("Out", wide);
  Row("concat").In("X", Bool({1}, {1})).In("X", Bool({2}, {0, 1})).Out("Out", Bool({3}, {1, 0, 1}));
  Row("concat").In("X", a).In("X", column).Out("Out").Fails("must have dims [-1, 2]");

  Row("split").In("X", tall).Attr("num", 2).Out("Out", a).Out("Out", b);
  Row("split")
      .In("X", wide.Lod({0, 2}))
      .Attr("axis", 1)
      .Attr("sections", Dims{-1, 1})
      .Out("Out", a.Lod({0, 2}))
      .Out("Out", column.Lod({0, 2}));
  Row("split")
      .In("X", wide)
      .In("AxisTensor", I32({1}, {1}))
      .In("SectionsTensorList", I32({1}, {2}))
      .In("SectionsTensorList", I32({1}, {1}))
      .Out("Out", a)
      .Out("Out", column);
  Row("split").In("X", wide).Attr("axis", 1).Attr("num", 2).Out("Out").Out("Out").Fails(
      "must divide into 2 parts");
  Row("split")
      .In("X", wide)
      .Attr("sections", Dims{1, 2})
      .Out("Out")
      .Out("Out")
      .Fails("the sum of the sections, 3");

  const Value stacked = F32({2, 2, 2}, {1, 5, 2, 6, 3, 7, 4, 8});
  Row("stack").In("X", a).In("X", b).Attr("axis", -1).Out("Y", stacked);
  Row("stack").In("X", a).In("X", column).Out("Y").Fails("must have dims [2, 2]");
  Row("unstack").In("X", stacked).Attr("axis", 2).Attr("num", 2).Out("Y", a).Out("Y", b);
  Row("unstack").In("X", stacked).Out("Y").Fails("must have size 1 along axis 0");

  Row("partial_concat")
      .In("X", a)
      .In("X", b)
      .Attr("start_index", -1)
      .Out("Out", F32({2, 2}, {2, 6, 4, 8}));
  Row("partial_sum").In("X", a).In("X", b).Attr("length", 1).Out("Out", F32({2, 1}, {6, 10}));
  Row("partial_sum")
      .In("X", wide)
      .In("X", wide)
      .Attr("start_index", 1)
      .Out("Out", F32({2, 2}, {4, 16, 8, 18}));
  Row("partial_sum").In("X", a).Attr("length", 3).Out("Out").Fails("must hold the columns");
}

}  // namespace oarlock::harness
