#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Fill) {
  Row("fill_constant").Attr("shape", Dims{2, 3}).Attr("value", 1.5F).Out("Out", F32({2, 3}, {1.5}));
  Row("fill_constant")
      .Attr("shape", Dims{1})
      .Attr("dtype", DataType::kInt64)
      .Attr("str_value", "123456789012")
      .Out("Out", I64({1}, {123456789012}));
  Row("fill_constant")
      .In("ShapeTensor", I32({2}, {1, 2}))
      .In("ValueTensor", I32({1}, {7}))
      .Out("Out", F32({1, 2}, {7}))
      .Batch({});
  Row("fill_constant")
      .In("ShapeTensorList", I32({1}, {2}))
      .In("ShapeTensorList", I64({1}, {1}))
      .Attr("dtype", DataType::kBool)
      .Attr("value", 1.0F)
      .Out("Out", Bool({2, 1}, {1}))
      .Batch({});
  Row("fill_constant").Attr("shape", Dims{-1, 3}).Out("Out").Fails("negative size");
  Row("fill_constant").Attr("str_value", "many").Out("Out").Fails("not a number");

  const Value x = Noise({3, 2});
  const auto like = [](const Value& input, const Dims& dims) {
    Row("fill_constant_batch_size_like")
        .In("Input", input)
        .Attr("shape", Dims{-1, 4})
        .Attr("value", 2.0F)
        .Out("Out", F32(dims, {2}));
  };
  like(x, {3, 4});
  like(x.Lod({0, 1, 3}), {2, 4});
  Row("fill_zeros_like").In("X", x.Lod({0, 3})).Out("Out", F32({3, 2}, {0}).Lod({0, 3}));
  Row("fill_zeros_like2").In("X", x).Attr("dtype", DataType::kFloat32).Out("Out", F32({3, 2}, {0}));
  Row("fill_any_like")
      .In("X", x)
      .Attr("value", 5.0F)
      .Attr("dtype", DataType::kInt32)
      .Out("Out", I32({3, 2}, {5}));

  Row("assign_value")
      .Attr("shape", Dims{2, 1})
      .Attr("fp32_values", std::vector<float>{0.5, 2})
      .Out("Out", F32({2, 1}, {0.5, 2}));
  Row("assign_value")
      .Attr("shape", Dims{2})
      .Attr("dtype", DataType::kInt32)
      .Attr("int32_values", Dims{3, 4})
      .Out("Out", I32({2}, {3, 4}));
  Row("assign_value")
      .Attr("shape", Dims{3})
      .Attr("values", Dims{3, 4})
      .Out("Out")
      .Fails("2 values do not fill");

  Row("eye").Attr("num_rows", 2).Attr("num_columns", 3).Out("Out", F32({2, 3}, {1, 0, 0, 0, 1, 0}));
  Row("eye")
      .Attr("num_rows", 2)
      .Attr("dtype", DataType::kInt64)
      .Out("Out", I64({2, 2}, {1, 0, 0, 1}));

  const auto range = [](DataType dtype, double start, double end, double step) -> OpRow& {
    return Row("range")
        .In("Start", Of(dtype, {1}, {start}))
        .In("End", Of(dtype, {1}, {end}))
        .In("Step", Of(dtype, {1}, {step}))
        .Batch({});
  };
  range(DataType::kInt64, 7, 0, -3).Out("Out", I64({3}, {7, 4, 1}));
  range(DataType::kInt32, 2, 2, 1).Out("Out", I32({0}, {}));
  range(DataType::kFloat32, 0, 0.3, 0.1).Out("Out", F32({3}, {0, 0.1, 0.2}));
  range(DataType::kInt32, 0, 1, 0).Out("Out").Fails("a step of 0");
  Row("linspace")
      .In("Start", F32({1}, {1}))
      .In("Stop", F32({1}, {2}))
      .In("Num", I32({1}, {3}))
      .Out("Out", F32({3}, {1, 1.5, 2}))
      .Batch({});
}

}  // namespace oarlock::harness
