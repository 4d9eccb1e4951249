// The harness checks that every place draws the same numbers; tests/kernels/random_test.cc checks
// their distribution.
#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Random) {
  const Dims shape = {5, 9};
  for (const char* type : {"uniform_random", "gaussian_random", "truncated_gaussian_random"}) {
    Row(type).Attr("shape", shape).Out("Out", Shape(shape));
    Row(type)
        .Attr("shape", shape)
        .Attr("seed", 3)
        .Attr("dtype", DataType::kFloat64)
        .Out("Out", Shape(shape, DataType::kFloat64));
    Row(type)
        .Attr("shape", shape)
        .Attr("dtype", DataType::kInt32)
        .Out("Out")
        .Fails("must be a float type");
  }
  Row("uniform_random")
      .Attr("shape", Dims{2, 2})
      .Attr("min", 3.0F)
      .Attr("max", 3.0F)
      .Attr("diag_num", 2)
      .Attr("diag_step", 2)
      .Out("Out", F32({2, 2}, {1, 3, 3, 1}));
  Row("uniform_random")
      .Attr("shape", Dims{2, 2})
      .Attr("diag_num", 3)
      .Attr("diag_step", 2)
      .Out("Out")
      .Fails("does not fit");
  Row("gaussian_random")
      .Attr("shape", shape)
      .Attr("mean", 4.0F)
      .Attr("std", 0.0F)
      .Out("Out", F32(shape, {4}));
  for (const char* type : {"uniform_random_batch_size_like", "gaussian_random_batch_size_like"}) {
    Row(type)
        .In("Input", Noise({3, 2}))
        .Attr("shape", Dims{4, -1})
        .Attr("output_dim_idx", 1)
        .Out("Out", Shape({4, 3}));
  }
  Row("randint").Attr("shape", shape).Attr("low", -4).Attr("high", -3).Out("Out", I64(shape, {-4}));
  Row("randint")
      .Attr("shape", shape)
      .Attr("high", 99)
      .Attr("dtype", DataType::kInt32)
      .Out("Out", Shape(shape, DataType::kInt32));
  Row("randint").Attr("shape", shape).Attr("high", 0).Out("Out").Fails("not below high");
}

OARLOCK_OP_TESTS(Dropout) {
  const Value x = F32({2}, {4, 8});
  const auto dropout = [](const Value& input, float probability, const char* mode) -> OpRow& {
    return Row("dropout")
        .In("X", input)
        .Attr("dropout_prob", probability)
        .Attr("dropout_implementation", mode);
  };
  dropout(x, 0.25, "downgrade_in_infer").Attr("is_test", true).Out("Out", F32({2}, {3, 6}));
  dropout(x, 0.25, "upscale_in_train").Attr("is_test", true).Out("Out", x);
  dropout(x, 0, "upscale_in_train").Out("Out", x).Out("Mask", Of(DataType::kUInt8, {2}, {1}));
  dropout(x, 1, "upscale_in_train")
      .Out("Out", F32({2}, {0}))
      .Out("Mask", Of(DataType::kUInt8, {2}, {0}));
  dropout(Noise({4, 9}), 0.5, "upscale_in_train").Attr("fix_seed", true).Out("Out").Out("Mask");
  dropout(x, 2, "upscale_in_train").Out("Out").Fails("must be from 0 to 1");
}

}  // namespace oarlock::harness
