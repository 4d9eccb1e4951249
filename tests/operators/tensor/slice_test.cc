#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Slice) {
  const Value x = F32({2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  const auto window = [](const char* type, const Value& input, int64_t axis, int64_t start,
                         int64_t end) -> OpRow& {
    return Row(type)
        .In("Input", input)
        .Attr("axes", Dims{axis})
        .Attr("starts", Dims{start})
        .Attr("ends", Dims{end});
  };
  window("slice", x.Lod({0, 2}), 1, -3, INT32_MAX)
      .Out("Out", F32({2, 3}, {2, 3, 4, 6, 7, 8}).Lod({0, 2}));
  window("slice", x.Lod({0, 2}), 0, 1, 2).Out("Out", F32({1, 4}, {5, 6, 7, 8}));
  window("slice", x, 1, 3, 1).Out("Out", F32({2, 0}, {}));
  window("slice", x, 1, -1, 0).Attr("decrease_axis", Dims{1}).Out("Out", F32({2}, {4, 8}));
  window("slice", x, 1, 0, 0)
      .In("StartsTensor", I64({1}, {1}))
      .In("EndsTensorList", I32({1}, {2}))
      .Out("Out", F32({2, 1}, {2, 6}));
  window("slice", x, 1, 7, 8)
      .Attr("decrease_axis", Dims{1})
      .Out("Out")
      .Fails("must give one position along axis 1");
  window("slice", x, 2, 0, 1).Out("Out").Fails("out of range");

  window("strided_slice", x, 1, 0, 9)
      .Attr("strides", Dims{3})
      .Out("Out", F32({2, 2}, {1, 4, 5, 8}));
  window("strided_slice", x, 1, 9, 0)
      .Attr("strides", Dims{-2})
      .Out("Out", F32({2, 2}, {4, 2, 8, 6}));
  for (int64_t end : {-1, -5}) {
    window("strided_slice", x, 1, 1, end)
        .Attr("strides", Dims{-1})
        .Out("Out", F32({2, 2}, {2, 1, 6, 5}));
  }
  window("strided_slice", x, 1, 0, 1)
      .Attr("strides", Dims{0})
      .Out("Out")
      .Fails("the step along axis 1 is 0");

  window("set_value", x, 1, 0, 4)
      .Attr("steps", Dims{2})
      .Attr("shape", Dims{1})
      .Attr("values", std::vector<double>{9})
      .Out("Out", F32({2, 4}, {9, 2, 9, 4, 9, 6, 9, 8}));
  window("set_value", x, 1, 3, 1)
      .Attr("steps", Dims{-1})
      .In("ValueTensor", F32({1, 2}, {-1, -2}))
      .Out("Out", F32({2, 4}, {1, 2, -2, -1, 5, 6, -2, -1}));
  window("set_value", x, 1, 1, 2)
      .Attr("decrease_axes", Dims{1})
      .In("ValueTensor", F32({2}, {-1, -2}))
      .Out("Out", F32({2, 4}, {1, -1, 3, 4, 5, -2, 7, 8}));
  window("set_value", x, 1, 0, 2)
      .In("ValueTensor", Noise({3}))
      .Out("Out")
      .Fails("cannot be broadcast");
}

}  // namespace oarlock::harness
