#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Elementwise) {
  const Value x = F32({2, 3}, {1, 2, 3, 4, 5, 6}).Lod({0, 2});
  const auto with_row = [&](const char* type, const Numbers& result) {
    Row(type).In("X", x).In("Y", F32({3}, {2, 4, 0.5})).Out("Out", F32({2, 3}, result).Lod({0, 2}));
  };
  with_row("elementwise_add", {3, 6, 3.5, 6, 9, 6.5});
  with_row("elementwise_sub", {-1, -2, 2.5, 2, 1, 5.5});
  with_row("elementwise_mul", {2, 8, 1.5, 8, 20, 3});
  with_row("elementwise_div", {0.5, 0.5, 6, 2, 1.25, 12});
  with_row("elementwise_max", {2, 4, 3, 4, 5, 6});
  with_row("elementwise_min", {1, 2, 0.5, 2, 4, 0.5});
  with_row("elementwise_pow", {1, 16, 1.7320508, 16, 625, 2.4494897});

  Row("elementwise_add")
      .In("X", x)
      .In("Y", F32({2}, {10, 20}))
      .Attr("axis", 0)
      .Out("Out", F32({2, 3}, {11, 12, 13, 24, 25, 26}).Lod({0, 2}));
  Row("elementwise_add")
      .In("X", x)
      .In("Y", F32({3, 1}, {1, 2, 3}))
      .Attr("axis", 1)
      .Out("Out", F32({2, 3}, {2, 4, 6, 5, 7, 9}).Lod({0, 2}));
  Row("elementwise_sub")
      .In("X", F32({}, {1}))
      .In("Y", F32({2}, {3, 5}))
      .Out("Out", F32({2}, {-2, -4}))
      .Batch({"Y"});
  Row("elementwise_mul")
      .In("X", F32({2, 1}, {1, 2}))
      .In("Y", F32({1, 3}, {3, 4, 5}))
      .Out("Out", F32({2, 3}, {3, 4, 5, 6, 8, 10}));
  for (const char* type : {"elementwise_add", "elementwise_mul", "elementwise_div"}) {
    Row(type).In("X", Noise({2, 37})).In("Y", Noise({2, 37}, 1, 2)).Out("Out", Shape({2, 37}));
    Row(type)
        .In("X", Noise({2, 3, 4, 5}))
        .In("Y", Noise({3}, 1, 2))
        .Attr("axis", 1)
        .Out("Out", Shape({2, 3, 4, 5}));
  }
  Row("elementwise_mul")
      .In("X", F32({2, 1}, {1, 2}).Rows({4, 4}, 9))
      .In("Y", F32({1}, {3}))
      .Out("Out", F32({2, 1}, {3, 6}).Rows({4, 4}, 9));
  Row("elementwise_add")
      .In("X", x)
      .In("Y", Noise({2}))
      .Out("Out")
      .Fails("cannot be broadcast together");
  Row("elementwise_add")
      .In("X", x)
      .In("Y", Noise({3}))
      .Attr("axis", 5)
      .Out("Out")
      .Fails("at axis 5");
}

OARLOCK_OP_TESTS(IntegerElementwise) {
  const auto signs = [](const char* type, DataType dtype, const Numbers& result) {
    Row(type)
        .In("X", Of(dtype, {4}, {7, -7, 7, -7}))
        .In("Y", Of(dtype, {4}, {2, 2, -2, -2}))
        .Out("Out", Of(dtype, {4}, result));
  };
  for (DataType dtype : {DataType::kInt32, DataType::kInt64, DataType::kFloat32}) {
    signs("elementwise_mod", dtype, {1, 1, -1, -1});
    signs("elementwise_floordiv", dtype, {3, -4, -4, 3});
  }
  signs("elementwise_div", DataType::kInt64, {3, -3, -3, 3});
  signs("elementwise_pow", DataType::kInt64, {49, 49, 0, 0});
  signs("elementwise_add", DataType::kInt32, {9, -5, 5, -9});
  Row("elementwise_floordiv")
      .In("X", I32({1}, {INT32_MIN}))
      .In("Y", I32({1}, {-1}))
      .Out("Out", I32({1}, {INT32_MIN}));
  for (const char* type : {"elementwise_div", "elementwise_mod", "elementwise_floordiv"}) {
    Row(type)
        .In("X", I64({2}, {1}))
        .In("Y", I64({2}, {1, 0}))
        .Out("Out")
        .Fails("holds 0 at position 1");
  }
}

}  // namespace oarlock::harness
