#include "tests/harness/op_harness.h"

namespace oarlock::harness {
namespace {

OpRow& Conv(const char* type, Value input, Value filter, Value output) {
  return Row(type)
      .In("Input", std::move(input))
      .In("Filter", std::move(filter))
      .Out("Output", std::move(output))
      .Batch({"Input"});
}

}  // namespace

OARLOCK_OP_TESTS(Conv) {
  const Value image = F32({1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Value filter = F32({1, 1, 2, 2}, {1, 0, 0, 2});
  Conv("conv2d", image, filter, F32({1, 1, 2, 2}, {11, 14, 20, 23}));
  Conv("conv2d", image, filter, F32({1, 1, 1, 1}, {19})).Attr("dilations", Dims{2, 2});
  Conv("conv2d", image, filter, F32({1, 1, 2, 2}, {2, 6, 14, 23}))
      .Attr("strides", Dims{2, 2})
      .Attr("paddings", Dims{1, 1});
  Conv("conv2d", image, filter, F32({1, 1, 2, 2}, {11, 3, 7, 9}))
      .Attr("strides", Dims{2, 2})
      .Attr("padding_algorithm", "SAME");
  Conv("conv2d", F32({1, 1, 2, 2}, {1, 2, 3, 4}), F32({1, 2, 1, 1}, {1, 10}),
       F32({1, 1, 2, 1}, {21, 43}))
      .Attr("data_format", "NHWC");
  Conv("depthwise_conv2d", F32({1, 2, 1, 2}, {1, 2, 3, 4}),
       F32({4, 1, 1, 2}, {1, 0, 0, 1, 1, 1, 1, -1}), F32({1, 4, 1, 1}, {1, 2, 7, -1}))
      .Attr("groups", 2);
  Conv("conv2d", Noise({2, 4, 5, 4}), Noise({6, 2, 3, 2}), Shape({2, 6, 3, 4}))
      .Attr("groups", 2)
      .Attr("strides", Dims{2, 1})
      .Attr("paddings", Dims{1, 1, 0, 1});
  Conv("conv2d", Noise({2, 3, 2, 3}), Noise({5, 3, 1, 1}), Shape({2, 5, 2, 3}));
  Conv("depthwise_conv2d", Noise({2, 4, 4, 3}), Noise({3, 1, 3, 3}), Shape({2, 2, 2, 3}))
      .Attr("groups", 3)
      .Attr("strides", Dims{2, 2})
      .Attr("paddings", Dims{1, 1})
      .Attr("data_format", "NHWC");

  const Value row = F32({1, 1, 1, 2}, {1, 2});
  const Value taps = F32({1, 1, 1, 3}, {1, 10, 100});
  Conv("conv2d_transpose", row, taps, F32({1, 1, 1, 5}, {1, 10, 102, 20, 200}))
      .Attr("strides", Dims{1, 2});
  Conv("conv2d_transpose", row, taps, F32({1, 1, 1, 4}, {10, 102, 20, 200}))
      .Attr("strides", Dims{1, 2})
      .Attr("paddings", Dims{0, 1})
      .Attr("output_padding", Dims{0, 1});
  Conv("conv2d_transpose", Noise({2, 4, 2, 3}), Noise({4, 3, 2, 2}), Shape({2, 6, 5, 6}))
      .Attr("groups", 2)
      .Attr("strides", Dims{2, 2})
      .Attr("output_size", Dims{5, 6});
  Conv("depthwise_conv2d_transpose", F32({1, 2, 1, 1}, {1, 2}), F32({2, 1, 1, 2}, {1, 2, 3, 4}),
       F32({1, 2, 1, 2}, {1, 2, 6, 8}))
      .Attr("groups", 2);

  Conv("conv2d", image, Noise({1, 2, 1, 1}), image).Fails("must have 2 channels");
  Conv("conv2d", image, Noise({1, 1, 4, 1}), image).Fails("as large as the window");
  Conv("conv2d_transpose", row, taps, row)
      .Attr("output_size", Dims{1, 9})
      .Fails("output_size asks for a size of 9");
}

}  // namespace oarlock::harness
