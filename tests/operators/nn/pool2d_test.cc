#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Pool2d) {
  const auto pool = [](const char* type, int64_t side, Numbers expected) -> OpRow& {
    return Row("pool2d")
        .In("X", F32({1, 1, 3, 3}, {1, 2, 3, 4, 9, 6, 7, 8, 5}))
        .Attr("pooling_type", type)
        .Attr("ksize", Dims{2, 2})
        .Out("Out", F32({1, 1, side, side}, std::move(expected)));
  };
  const Dims two{2, 2};
  const Dims one{1, 1};
  Row("max_pool2d_with_index")
      .In("X", F32({1, 1, 1, 5}, {1, 4, 2, 3, 0}))
      .Attr("ksize", Dims{1, 2})
      .Attr("adaptive", true)
      .Out("Out", F32({1, 1, 1, 2}, {4, 3}));
  Row("max_pool2d_with_index")
      .In("X", F32({1, 1, 1, 2}, {1, 4}))
      .Out("Mask", Shape({1, 1, 1, 2}))
      .Fails("output Mask is not implemented");
  pool("max", 2, {9});
  pool("avg", 2, {4, 5, 7, 7});
  pool("avg", 2, {4, 5, 7, 7}).Attr("adaptive", true);
  pool("avg", 1, {5}).Attr("global_pooling", true);
  pool("max", 2, {9, 6, 8, 5}).Attr("strides", two).Attr("ceil_mode", true);
  pool("avg", 2, {4, 4.5, 7.5, 5})
      .Attr("strides", two)
      .Attr("ceil_mode", true)
      .Attr("exclusive", false);
  pool("avg", 2, {4, 4.5, 7.5, 5}).Attr("strides", two).Attr("padding_algorithm", "SAME");
  pool("avg", 2, {1, 2.5, 5.5, 7}).Attr("strides", two).Attr("paddings", one);
  pool("avg", 2, {0.25, 1.25, 2.75, 7})
      .Attr("strides", two)
      .Attr("paddings", one)
      .Attr("exclusive", false);
  for (const char* type : {"max", "avg"}) {
    Row("pool2d")
        .In("X", Noise({2, 5, 4, 3}))
        .Attr("pooling_type", type)
        .Attr("ksize", Dims{3, 2})
        .Attr("strides", two)
        .Attr("paddings", one)
        .Attr("data_format", "NHWC")
        .Out("Out", Shape({2, 3, 3, 3}));
    Row("pool2d")
        .In("X", Noise({2, 3, 4, 5}))
        .Attr("pooling_type", type)
        .Attr("ksize", Dims{2, 7})
        .Attr("adaptive", true)
        .Out("Out", Shape({2, 3, 2, 7}));
  }
  Row("pool2d")
      .In("X", Noise({1, 1, 2, 2}))
      .Attr("ksize", Dims{4, 4})
      .Out("Out")
      .Fails("as large as the window");
}

}  // namespace oarlock::harness
