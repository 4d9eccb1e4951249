#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(DetectionBoxes) {
  using Floats = std::vector<float>;
  const auto priors = [](Numbers expected) -> OpRow& {
    return Row("prior_box")
        .In("Input", Noise({1, 1, 1, 1}))
        .In("Image", Noise({1, 1, 10, 10}))
        .Attr("min_sizes", Floats{2})
        .Attr("max_sizes", Floats{18})
        .Attr("aspect_ratios", Floats{1, 4})
        .Attr("flip", false)
        .Out("Boxes", F32({1, 1, 3, 4}, std::move(expected)))
        .Out("Variances", Shape({1, 1, 3, 4}));
  };
  priors({0.4, 0.4, 0.6, 0.6, 0.3, 0.45, 0.7, 0.55, 0.2, 0.2, 0.8, 0.8});
  priors({0, 0, 0.2, 0.2, 0, 0, 0.4, 0.4, 0, 0.05, 0.3, 0.15})
      .Attr("min_max_aspect_ratios_order", true)
      .Attr("offset", 0.1F);
  priors({0}).Attr("variances", Floats{1}).Fails("must have 4 values");

  const Value prior = F32({1, 4}, {0, 0, 2, 4});
  const Numbers box{0, 2, 4, 6};
  const Numbers offsets{1, 1, 2 * std::log(2.0), 0};
  Row("box_coder")
      .In("TargetBox", F32({1, 4}, box))
      .In("PriorBox", prior)
      .Attr("variance", Floats{0.5, 0.5, 0.5, 0.5})
      .Batch({"TargetBox"})
      .Out("OutputBox", F32({1, 1, 4}, offsets));
  Row("box_coder")
      .In("TargetBox", F32({1, 1, 4}, offsets))
      .In("PriorBox", prior)
      .In("PriorBoxVar", F32({1, 4}, {0.5}))
      .Attr("code_type", "decode_center_size")
      .Batch({"TargetBox"})
      .Out("OutputBox", F32({1, 1, 4}, box));
  Row("box_coder")
      .In("TargetBox", Noise({1, 2, 4}))
      .In("PriorBox", prior)
      .Attr("code_type", "decode_center_size")
      .Out("OutputBox")
      .Fails("must have dims");

  // The second cell has too little confidence.
  const auto yolo = [](int classes) -> OpRow& {
    return Row("yolo_box")
        .In("X", F32({1, 6, 1, 2}, {0, 0, 0, 0, 0, 0, 0, 0, 0, -9, 0, 0}))
        .In("ImgSize", I32({1, 2}, {10, 40}))
        .Attr("anchors", Dims{4, 20})
        .Attr("class_num", classes)
        .Attr("downsample_ratio", 10)
        .Out("Boxes", F32({1, 2, 4}, {6, 0, 14, 9, 0, 0, 0, 0}))
        .Out("Scores", F32({1, 2, 1}, {0.25, 0}));
  };
  yolo(1);
  yolo(2).Fails("must have dims");
}

}  // namespace oarlock::harness
