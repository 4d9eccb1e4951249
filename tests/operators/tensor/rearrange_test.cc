#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Reorder) {
  const Value x = F32({2, 3}, {1, 2, 3, 4, 5, 6});
  Row("transpose").In("X", x).Attr("axis", Dims{1, 0}).Out("Out", F32({3, 2}, {1, 4, 2, 5, 3, 6}));
  Row("transpose2")
      .In("X", F32({2, 1, 3}, {1, 2, 3, 4, 5, 6}))
      .Attr("axis", Dims{-1, 0, 1})
      .Out("Out", F32({3, 2, 1}, {1, 4, 2, 5, 3, 6}))
      .Out("XShape");
  Row("transpose2").In("X", x).Attr("axis", Dims{1, 1}).Out("Out").Fails("names an axis twice");
  Row("transpose2").In("X", x).Attr("axis", Dims{0}).Out("Out").Fails("must have rank 1");

  Row("flip").In("X", x).Attr("axis", Dims{-1}).Out("Out", F32({2, 3}, {3, 2, 1, 6, 5, 4}));
  Row("flip").In("X", x).Attr("axis", Dims{0, 1}).Out("Out", F32({2, 3}, {6, 5, 4, 3, 2, 1}));
  Row("flip").In("X", x).Attr("axis", Dims{2}).Out("Out").Fails("out of range");
  Row("roll").In("X", x).Attr("shifts", Dims{7}).Out("Out", F32({2, 3}, {6, 1, 2, 3, 4, 5}));
  Row("roll")
      .In("X", x)
      .Attr("axis", Dims{0, 1})
      .Attr("shifts", Dims{1, -1})
      .Out("Out", F32({2, 3}, {5, 6, 4, 2, 3, 1}));
  Row("roll").In("X", x).Attr("shifts", Dims{1, 1}).Out("Out").Fails("one shift for each");
  Row("tril_triu").In("X", x).Out("Out", F32({2, 3}, {1, 0, 0, 4, 5, 0}));
  Row("tril_triu")
      .In("X", x)
      .Attr("lower", false)
      .Attr("diagonal", 1)
      .Out("Out", F32({2, 3}, {0, 2, 3, 0, 0, 6}));
  Row("tril_triu").In("X", Noise({3})).Out("Out").Fails("rank 2 or more");
}

OARLOCK_OP_TESTS(Repeat) {
  const Value x = F32({2, 1}, {1, 2});
  const Value tiled = F32({4, 2}, {1, 1, 2, 2, 1, 1, 2, 2});
  Row("expand").In("X", x).Attr("expand_times", Dims{2, 2}).Out("Out", tiled);
  Row("expand_as")
      .In("X", x)
      .In("target_tensor", Noise({4, 2}))
      .Out("Out", tiled)
      .Batch({"target_tensor"});
  Row("expand_as")
      .In("X", x)
      .In("target_tensor", Noise({3, 2}))
      .Out("Out")
      .Fails("must repeat to fill dims [3, 2]");
  Row("tile")
      .In("X", x.Lod({0, 2}))
      .In("RepeatTimes", I32({1}, {2}))
      .Out("Out", F32({2, 2}, {1, 1, 2, 2}).Lod({0, 2}));
  Row("tile")
      .In("X", x)
      .Attr("repeat_times", Dims{2, 1, 1})
      .Out("Out", F32({2, 2, 1}, {1, 2, 1, 2}));
  Row("tile").In("X", x).Attr("repeat_times", Dims{-2}).Out("Out").Fails("must not be negative");
  // Five tiled axes take two passes.
  Numbers corners;
  for (int i = 0; i < 64; ++i) corners.push_back(1 + (i >> 4 & 1));
  Row("tile")
      .In("X", F32({2, 1, 1, 1, 1}, {1, 2}))
      .Attr("repeat_times", Dims::Filled(5, 2))
      .Out("Out", F32({4, 2, 2, 2, 2}, corners));

  Row("expand_v2")
      .In("X", x)
      .Attr("shape", Dims{2, -1, 2})
      .Out("Out", F32({2, 2, 2}, {1, 1, 2, 2, 1, 1, 2, 2}));
  Row("expand_v2")
      .In("X", x)
      .Attr("shape", Dims{4, 2})
      .Out("Out")
      .Fails("must repeat to fill dims [4, 2]");
  Row("expand_as_v2").In("X", x).In("Y", Noise({2, 2})).Out("Out", F32({2, 2}, {1, 1, 2, 2}));
}

}  // namespace oarlock::harness
