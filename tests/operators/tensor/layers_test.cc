// Small ops behind Paddle's everyday layers.
#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(SmallLayers) {
  const Value x = F32({2, 3}, {1, 2, 3, 4, 5, 6});
  Row("take_along_axis")
      .In("Input", x)
      .In("Index", I64({1, 3}, {1, 0, 1}))
      .Out("Result", F32({1, 3}, {4, 2, 6}))
      .Batch({});
  Row("take_along_axis")
      .In("Input", x)
      .In("Index", I64({2, 2}, {2, 2, 0, 1}))
      .Attr("Axis", -1)
      .Out("Result", F32({2, 2}, {3, 3, 4, 5}));
  Row("take_along_axis")
      .In("Input", x)
      .In("Index", I64({1, 3}, {1, 2, 1}))
      .Out("Result")
      .Fails("holds 2 at position 1");
  Row("reverse").In("X", x).Attr("axis", Dims{1}).Out("Out", F32({2, 3}, {3, 2, 1, 6, 5, 4}));
  Row("unbind")
      .In("X", x)
      .Attr("axis", 0)
      .Out("Out", F32({3}, {1, 2, 3}))
      .Out("Out", F32({3}, {4, 5, 6}))
      .Batch({});
  Row("empty").Attr("shape", Dims{2}).Out("Out", F32({2}, {0}));
  Row("crop_tensor")
      .In("X", x)
      .Attr("shape", Dims{-1, 1})
      .Attr("offsets", Dims{0, 1})
      .Out("Out", F32({2, 1}, {2, 5}));
  Row("crop_tensor")
      .In("X", x)
      .Attr("shape", Dims{2, 3})
      .Attr("offsets", Dims{0, 1})
      .Out("Out")
      .Fails("must hold a box");
  Row("mv").In("X", x).In("Vec", F32({3}, {1, 0, 2})).Out("Out", F32({2}, {7, 16}));
  Row("mv").In("X", x).In("Vec", Noise({2})).Out("Out").Fails("must have dims [3]");
  Row("frobenius_norm")
      .In("X", F32({1, 2, 2}, {1, 2, 2, 4}))
      .Attr("dim", Dims{1, 2})
      .Out("Out", F32({1}, {5}));
  Row("bernoulli").In("X", F32({3}, {0, 1, 0})).Out("Out", F32({3}, {0, 1, 0}));
  Row("bernoulli").In("X", x).Out("Out").Fails("not a probability");

  const Value a = Bool({4}, {0, 0, 1, 1});
  const Value b = Bool({4}, {0, 1, 0, 1});
  Row("bitwise_and").In("X", a).In("Y", b).Out("Out", Bool({4}, {0, 0, 0, 1}));
  Row("bitwise_or").In("X", a).In("Y", b).Out("Out", Bool({4}, {0, 1, 1, 1}));
  Row("bitwise_xor").In("X", a).In("Y", b).Out("Out", Bool({4}, {0, 1, 1, 0}));
  Row("bitwise_not").In("X", a).Out("Out", Bool({4}, {1, 1, 0, 0}));
  Row("bitwise_not").In("X", I32({1}, {2})).Out("Out").Fails("must be bool");

  const Value image = F32({1, 1, 2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  Row("pixel_unshuffle")
      .In("X", image)
      .Attr("downscale_factor", 2)
      .Out("Out", F32({1, 4, 1, 2}, {1, 3, 2, 4, 5, 7, 6, 8}));
  Row("pixel_unshuffle")
      .In("X", image)
      .Attr("downscale_factor", 3)
      .Out("Out")
      .Fails("multiple of 3");
  Row("channel_shuffle")
      .In("X", F32({1, 1, 1, 6}, {1, 2, 3, 4, 5, 6}))
      .Attr("groups", 2)
      .Attr("data_format", "NHWC")
      .Out("Out", F32({1, 1, 1, 6}, {1, 4, 2, 5, 3, 6}));
  Row("unfold")
      .In("X", image)
      .Attr("kernel_sizes", Dims{2, 2})
      .Attr("dilations", Dims{1, 2})
      .Out("Y", F32({1, 4, 2}, {1, 2, 3, 4, 5, 6, 7, 8}));
  Row("unfold")
      .In("X", image)
      .Attr("kernel_sizes", Dims{3, 3})
      .Out("Y")
      .Fails("as large as the window");
}

}  // namespace oarlock::harness
