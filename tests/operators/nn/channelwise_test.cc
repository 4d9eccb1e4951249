#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Channelwise) {
  const auto prelu = [](const char* mode, Value alpha, Numbers expected) -> OpRow& {
    return Row("prelu")
        .In("X", F32({1, 2, 2}, {-1, 2, -3, -4}))
        .In("Alpha", std::move(alpha))
        .Attr("mode", mode)
        .Batch({"X"})
        .Out("Out", F32({1, 2, 2}, std::move(expected)));
  };
  prelu("all", F32({1}, {0.5}), {-0.5, 2, -1.5, -2});
  prelu("channel", F32({2}, {2, 3}), {-2, 2, -9, -12});
  prelu("channel", F32({2}, {2, 3}), {-2, 2, -6, -12}).Attr("data_format", "NLC");
  prelu("element", F32({1, 2, 2}, {1, 2, 3, 4}), {-1, 2, -9, -16});
  prelu("channel", Noise({3}), {0}).Fails("must have 2 elements");

  const Value channels = F32({1, 4, 1, 2}, {1, 8, 3, 2, 7, 4, 5, 6});
  Row("maxout").In("X", channels).Attr("groups", 2).Out("Out", F32({1, 2, 1, 2}, {3, 8, 7, 6}));
  Row("maxout")
      .In("X", channels)
      .Attr("groups", 2)
      .Attr("axis", -1)
      .Out("Out", F32({1, 4, 1, 1}, {8, 3, 7, 6}));
  Row("maxout").In("X", channels).Attr("groups", 3).Out("Out").Fails("divide into runs of 3");

  Row("lrn")
      .In("X", F32({1, 3, 1, 1}, {1, 2, 3}))
      .Attr("n", 3)
      .Attr("k", 1.0F)
      .Attr("alpha", 1.0F)
      .Attr("beta", 1.0F)
      .Out("Out", F32({1, 3, 1, 1}, {1.0 / 6, 2.0 / 15, 3.0 / 14}))
      .Out("MidOut", F32({1, 3, 1, 1}, {6, 15, 14}));
  Row("lrn")
      .In("X", Noise({2, 2, 1, 7}))
      .Attr("alpha", 0.5F)
      .Attr("data_format", "NHWC")
      .Out("Out")
      .Out("MidOut");
  Row("lrn").In("X", channels).Attr("n", 4).Out("Out").Fails("must be odd");

  Row("norm")
      .In("X", F32({2, 2}, {3, 4, 0, -2}))
      .Out("Out", F32({2, 2}, {0.6, 0.8, 0, -1}))
      .Out("Norm", F32({2, 1}, {5, 2}));
  Row("norm").In("X", Noise({2, 3, 2})).Out("Out").Out("Norm", Shape({2, 1, 2}));
  Row("norm").In("X", Noise({2})).Out("Out").Fails("axis 1 is out of range");
}

}  // namespace oarlock::harness
