#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(PairLosses) {
  const Value a = F32({3, 1}, {0.5, 3, 2});
  const Value zeros = F32({3, 1}, {0});
  const Value shorter = F32({2, 1}, {0});
  Row("huber_loss")
      .In("X", a)
      .In("Y", zeros)
      .Attr("delta", 1.5F)
      .Out("Out", F32({3, 1}, {0.125, 3.375, 1.875}))
      .Out("Residual", F32({3, 1}, {-0.5, -3, -2}));
  Row("huber_loss").In("X", a).In("Y", shorter).Out("Out").Fails("must have 3 elements");
  Row("modified_huber_loss")
      .In("X", a)
      .In("Y", F32({3, 1}, {0, 0, 1}))
      .Out("Out", F32({3, 1}, {2.25, 12, 0}))
      .Out("IntermediateVal");
  Row("modified_huber_loss").In("X", a).In("Y", shorter).Out("Out").Fails("must have 3 elements");
  Row("rank_loss")
      .In("Left", F32({2, 1}, {1 + std::log(3)}))
      .In("Right", F32({2, 1}, {1}))
      .In("Label", F32({2, 1}, {0, 1}))
      .Out("Out", F32({2, 1}, {std::log(4), -std::log(0.75)}));
  Row("rank_loss")
      .In("Left", a)
      .In("Right", a)
      .In("Label", shorter)
      .Out("Out")
      .Fails("must have 3 elements");
  Row("margin_rank_loss")
      .In("X1", a)
      .In("X2", zeros)
      .In("Label", F32({3, 1}, {1, -1, 1}))
      .Attr("margin", 1.0F)
      .Out("Out", F32({3, 1}, {0.5, 4, 0}))
      .Out("Activated", F32({3, 1}, {1, 1, 0}));
  Row("margin_rank_loss")
      .In("X1", a)
      .In("X2", shorter)
      .In("Label", a)
      .Out("Out")
      .Fails("must have 3 elements");

  const Value x = F32({2, 2}, {3, 4, 0.125, 0});
  const Value row = F32({1, 2}, {0, 2});
  Row("smooth_l1_loss")
      .In("X", x)
      .In("Y", F32({2, 2}, {0}))
      .Attr("sigma", 2.0F)
      .Out("Out", F32({2, 1}, {6.75, 0.03125}))
      .Out("Diff", x);
  Row("smooth_l1_loss")
      .In("X", x)
      .In("Y", F32({2, 2}, {0}))
      .In("InsideWeight", F32({2, 2}, {2}))
      .In("OutsideWeight", F32({2, 2}, {1, 0, 4, 1}))
      .Out("Out", F32({2, 1}, {5.5, 0.125}))
      .Out("Diff");
  Row("smooth_l1_loss")
      .In("X", x)
      .In("Y", a)
      .Out("Out")
      .Fails("must have 1 or 2 rows of 2 elements");
  Row("squared_l2_distance")
      .In("X", x)
      .In("Y", row)
      .Out("Out", F32({2, 1}, {13, 4.015625}))
      .Out("sub_result");
  Row("squared_l2_distance")
      .In("X", x)
      .In("Y", F32({2, 2}, {1, 1, 0.125, 2}))
      .Out("Out", F32({2, 1}, {13, 4}))
      .Out("sub_result");
  Row("squared_l2_distance").In("X", x).In("Y", a).Out("Out").Fails("must have 1 or 2 rows");
  Row("cos_sim")
      .In("X", x.Lod({0, 0, 2}))
      .In("Y", row)
      .Batch({"X"})
      .Out("Out", F32({2, 1}, {0.8, 0}).Lod({0, 0, 2}))
      .Out("XNorm", F32({2, 1}, {5, 0.125}))
      .Out("YNorm", F32({1, 1}, {2}));
  Row("cos_sim")
      .In("X", x)
      .In("Y", F32({2, 2}, {4, 3, -6, 8}))
      .Out("Out", F32({2, 1}, {0.96, -0.6}))
      .Out("XNorm")
      .Out("YNorm");
  Row("cos_sim").In("X", x).In("Y", a).Out("Out").Fails("must have 1 or 2 rows");
}

}  // namespace oarlock::harness
