#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Interpolate) {
  const auto widen = [](const char* type, bool corners, Numbers expected) -> OpRow& {
    return Row(type)
        .In("X", F32({1, 1, 1, 2}, {0, 12}))
        .Attr("align_corners", corners)
        .Batch({"X"})
        .Out("Out", F32({1, 1, 1, 4}, std::move(expected)));
  };
  widen("bilinear_interp", true, {0, 4, 8, 12}).Attr("out_h", 1).Attr("out_w", 4);
  widen("bilinear_interp", false, {0, 6, 12, 12}).In("OutSize", I32({2}, {1, 4}));
  widen("bilinear_interp_v2", false, {0, 3, 9, 12})
      .Attr("align_mode", 0)
      .Attr("scale", std::vector<float>{1, 2});
  widen("nearest_interp", true, {0, 0, 12, 12})
      .In("SizeTensor", I32({1}, {1}))
      .In("SizeTensor", I32({1}, {4}));
  // The second version steps by the scale itself, and not by the ratio of the sizes.
  widen("nearest_interp_v2", false, {0, 0, 0, 12}).Attr("scale", std::vector<float>{1, 2.25F});
  for (const char* type : {"bilinear_interp_v2", "nearest_interp_v2"}) {
    Row(type)
        .In("X", Noise({2, 5, 3, 2}))
        .Attr("data_layout", "NHWC")
        .Attr("out_h", 2)
        .Attr("out_w", 7)
        .Out("Out", Shape({2, 2, 7, 2}));
  }
  Row("nearest_interp_v2")
      .In("X", F32({1, 1, 2, 1, 2}, {1, 2, 3, 4}))
      .Attr("align_corners", false)
      .Attr("scale", std::vector<float>{2, 1, 0.5})
      .Out("Out", F32({1, 1, 4, 1, 1}, {1, 1, 3, 3}));
  Row("nearest_interp").In("X", Noise({1, 1, 2, 2})).Out("Out").Fails("must be 2 positive numbers");
}

}  // namespace oarlock::harness
