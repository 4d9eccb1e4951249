#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Rearrange) {
  const Numbers eight{1, 2, 3, 4, 5, 6, 7, 8};
  Row("pixel_shuffle")
      .In("X", F32({1, 4, 1, 2}, eight))
      .Attr("upscale_factor", 2)
      .Out("Out", F32({1, 1, 2, 4}, {1, 3, 2, 4, 5, 7, 6, 8}));
  Row("pixel_shuffle")
      .In("X", F32({1, 1, 1, 8}, eight))
      .Attr("upscale_factor", 2)
      .Attr("data_format", "NHWC")
      .Out("Out", F32({1, 2, 2, 2}, {1, 5, 2, 6, 3, 7, 4, 8}));
  Row("pixel_shuffle")
      .In("X", Noise({1, 2, 1, 1}))
      .Attr("upscale_factor", 2)
      .Out("Out")
      .Fails("a multiple of 4");

  Row("shuffle_channel")
      .In("X", F32({1, 8, 1, 1}, eight))
      .Attr("group", 2)
      .Out("Out", F32({1, 8, 1, 1}, {1, 5, 2, 6, 3, 7, 4, 8}));
  Row("shuffle_channel")
      .In("X", Noise({1, 3, 1, 1}))
      .Attr("group", 2)
      .Out("Out")
      .Fails("divide into 2 groups");

  Row("im2sequence")
      .In("X", F32({1, 2, 1, 2}, {1, 2, 3, 4}))
      .Attr("kernels", Dims{1, 2})
      .Attr("paddings", Dims{0, 1, 0, 0})
      .Out("Out", F32({2, 4}, {0, 1, 0, 3, 1, 2, 3, 4}).Lod({0, 2}));
  const auto ragged = [&](Numbers sizes) -> OpRow& {
    return Row("im2sequence")
        .In("X", F32({2, 1, 1, 4}, eight))
        .In("Y", F32({2, 2}, std::move(sizes)))
        .Attr("kernels", Dims{1, 2})
        .Attr("out_stride", Dims{1, 2})
        .Out("Out", F32({3, 2}, {1, 2, 2, 3, 5, 6}).Lod({0, 2, 3}));
  };
  ragged({1, 5, 1, 4});
  ragged({1, 5, 1, -4}).Fails("at position 3, which is no size");
}

}  // namespace oarlock::harness
