#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(DetectionNms) {
  // The first two boxes overlap by a half.
  const Numbers boxes{0, 0, 2, 2, 0, 0, 2, 1, 5, 5, 6, 6};
  const auto nms = [&](const char* type) -> OpRow& {
    return Row(type)
        .In("BBoxes", F32({1, 3, 4}, boxes))
        .In("Scores", F32({1, 2, 3}, {0.9, 0, 0, 0.5, 0.75, 0.25}));
  };
  const Value kept = F32({2, 6}, {1, 0.75, 0, 0, 2, 1, 1, 0.25, 5, 5, 6, 6});
  nms("multiclass_nms").Out("Out", kept.Lod({0, 2}));
  nms("multiclass_nms").Attr("score_threshold", 0.8F).Out("Out", F32({1, 1}, {-1}).Lod({0, 1}));
  nms("multiclass_nms2")
      .Attr("nms_threshold", 0.6F)
      .Out("Out")
      .Out("Index", I32({3, 1}, {1, 0, 2}).Lod({0, 3}));
  nms("multiclass_nms2")
      .Attr("nms_threshold", 0.6F)
      .Attr("nms_eta", 0.5F)
      .Out("Out", kept.Lod({0, 2}));
  nms("multiclass_nms3")
      .Attr("background_label", -1)
      .Attr("keep_top_k", 2)
      .Out("Out")
      .Out("Index", I32({2, 1}, {0, 1}))
      .Out("NmsRoisNum", I32({1}, {2}));

  const auto by_rows = [&](Numbers counts) -> OpRow& {
    return Row("multiclass_nms3")
        .In("BBoxes", F32({3, 1, 4}, boxes))
        .In("Scores", F32({3, 1}, {0.5, 0.75, 0.25}))
        .In("RoisNum", I32({3}, std::move(counts)))
        .Attr("background_label", -1)
        .Out("Out")
        .Out("Index", I32({2, 1}, {1, 2}))
        .Out("NmsRoisNum", I32({3}, {1, 0, 1}));
  };
  by_rows({2, 0, 1});
  by_rows({2, 0, 2}).Fails("must add up to 3");
}

}  // namespace oarlock::harness
