#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Pad) {
  Row("pad")
      .In("X", F32({1, 2}, {1, 2}))
      .Attr("paddings", Dims{1, 0, 0, 1})
      .Attr("pad_value", 9.0F)
      .Out("Out", F32({2, 3}, {9, 9, 9, 1, 2, 9}));
  const auto images = [](const char* mode, Numbers expected) {
    Row("pad2d")
        .In("X", F32({1, 1, 1, 3}, {1, 2, 3}))
        .Attr("mode", mode)
        .Attr("paddings", Dims{0, 0, 2, 1})
        .Out("Out", F32({1, 1, 1, 6}, std::move(expected)));
  };
  images("constant", {0, 0, 1, 2, 3, 0});
  images("reflect", {3, 2, 1, 2, 3, 2});
  images("edge", {1, 1, 1, 2, 3, 3});
  Row("pad3d")
      .In("X", F32({1, 1, 1, 1, 2}, {1, 2}))
      .In("Paddings", I32({6}, {3, 1, 0, 0, 0, 0}))
      .Attr("mode", "circular")
      .Out("Out", F32({1, 1, 1, 1, 6}, {2, 1, 2, 1, 2, 1}));
  for (const char* mode : {"constant", "reflect", "replicate", "circular"}) {
    Row("pad3d")
        .In("X", Noise({2, 2, 3, 3, 2}))
        .Attr("mode", mode)
        .Attr("data_format", "NDHWC")
        .Attr("paddings", Dims{1, 2, 2, 0, 0, 1})
        .Out("Out", Shape({2, 3, 5, 6, 2}));
  }
  Row("pad2d")
      .In("X", Noise({1, 1, 2, 2}))
      .Attr("mode", "reflect")
      .Attr("paddings", Dims{2, 0, 0, 0})
      .Out("Out")
      .Fails("long enough along axis 2");
  Row("pad")
      .In("X", Noise({2}))
      .Attr("paddings", Dims{-1, 0})
      .Out("Out")
      .Fails("2 values of 0 or more");
}

}  // namespace oarlock::harness
