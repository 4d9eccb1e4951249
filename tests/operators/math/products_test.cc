#include "kernels/math/activation.h"
#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Dense) {
  const Value x = F32({2, 3}, {1, 2, 3, -4, -5, -6});
  const Value w = F32({3, 2}, {1, 0, 0, 1, 1, 1});
  Row("mul")
      .In("X", x.Lod({0, 2}))
      .In("Y", w)
      .Out("Out", F32({2, 2}, {4, 5, -10, -11}).Lod({0, 2}));
  Row("mul")
      .In("X", Noise({5, 2, 2, 3}))
      .In("Y", Noise({3, 2, 4}))
      .Attr("x_num_col_dims", 2)
      .Attr("y_num_col_dims", 2)
      .Out("Out", Shape({5, 2, 4}));
  Row("mul").In("X", x).In("Y", x).Out("Out").Fails("must have 2 columns");
  Row("fc")
      .In("Input", x)
      .In("W", w)
      .In("Bias", F32({2}, {1, 12}))
      .Batch({"Input"})
      .Attr("activation_type", "relu")
      .Out("Out", F32({2, 2}, {5, 17, 0, 1}));
  Row("fused_dense")
      .In("X", x)
      .In("W", F32({1, 3}, {1, 1, 1}))
      .Attr("transpose_w", true)
      .Out("Out", F32({2, 1}, {6, -15}));
  // Mostly zeros, on the way in and, behind the relu, on the way back.
  for (const auto& [rows, inputs, outputs] : {std::array{300, 70, 203}, {70, 150, 70}}) {
    Value zeros = Noise({rows, inputs}, -3, 1);
    for (double& value : zeros.numbers.value()) value = std::max(value, 0.0);
    for (const Value& input : {zeros, Noise({rows, inputs})}) {
      Row("fused_dense")
          .In("X", input)
          .In("W", Noise({inputs, outputs}, -0.1, 0.1))
          .In("Bias", Noise({outputs}, -1, 0.2))
          .Attr("activation", int{Activation::kRelu})
          .Batch({"X"})
          .Out("Out", Shape({rows, outputs}))
          .Tolerance(1e-4);
    }
  }
  // Large enough for oneDNN and for threads, with every kind of remainder.
  Row("fc")
      .In("Input", Noise({403, 141}))
      .In("W", Noise({141, 83}, -0.1, 0.1))
      .In("Bias", Noise({83}))
      .Out("Out", Shape({403, 83}))
      .Tolerance(1e-4);
}

OARLOCK_OP_TESTS(Matmul) {
  const Value x = F32({2, 3}, {1, 2, 3, 4, 5, 6});
  Row("matmul")
      .In("X", x)
      .In("Y", x)
      .Attr("transpose_Y", true)
      .Attr("alpha", 0.5F)
      .Out("Out", F32({2, 2}, {7, 16, 16, 38.5}));
  Row("matmul")
      .In("X", x)
      .In("Y", F32({2}, {1, -1}))
      .Attr("transpose_X", true)
      .Out("Out", F32({3}, {-3}));
  Row("matmul_v2")
      .In("X", F32({3}, {1, 0, 2}))
      .In("Y", x)
      .Attr("trans_y", true)
      .Batch({"Y"})
      .Out("Out", F32({2}, {7, 16}));
  Row("matmul_v2")
      .In("X", I64({1, 2}, {3, -4}))
      .In("Y", I64({2, 1}, {5, 6}))
      .Out("Out", I64({1, 1}, {-9}));
  Row("bmm")
      .In("X", F32({2, 1, 2}, {1, 2, 3, 4}))
      .In("Y", F32({2, 2, 1}, {1, 1, 0, 2}))
      .Out("Out", F32({2, 1, 1}, {3, 8}));
  for (const bool left : {false, true}) {
    for (const bool right : {false, true}) {
      Row("matmul_v2")
          .In("X", Noise(left ? Dims{6, 1, 4, 3} : Dims{6, 1, 3, 4}))
          .In("Y", Noise(right ? Dims{2, 5, 4} : Dims{2, 4, 5}))
          .Attr("trans_x", left)
          .Attr("trans_y", right)
          .Out("Out", Shape({6, 2, 3, 5}));
    }
  }
  Row("matmul")
      .In("X", Of(DataType::kFloat16, {1, 2}, {1, 2}))
      .In("Y", Of(DataType::kFloat16, {2, 1}, {3, 4}))
      .Attr("head_number", 2)
      .Out("Out", Of(DataType::kFloat16, {1, 2}, {3, 8}));
  Row("matmul_v2").In("X", x).In("Y", x).Out("Out").Fails("must have 3 rows");
}

OARLOCK_OP_TESTS(VectorProducts) {
  const Value x = F32({2, 2}, {1, 2, 3, 4});
  Row("dot").In("X", x).In("Y", F32({2, 2}, {1, 1, 0, 2})).Out("Out", F32({2}, {3, 8}));
  Row("dot").In("X", x).In("Y", Noise({2, 3})).Out("Out").Fails("must have dims [2, 2]");
  Row("addmm")
      .In("X", x)
      .In("Y", x)
      .In("Input", F32({2}, {1, -1}))
      .Attr("Alpha", 2.0F)
      .Attr("Beta", 3.0F)
      .Batch({"X"})
      .Out("Out", F32({2, 2}, {17, 17, 33, 41}));
  Row("bilinear_tensor_product")
      .In("X", x)
      .In("Y", F32({2, 3}, {1, 0, 1, 0, 1, 0}))
      .In("Weight", F32({1, 2, 3}, {1, 2, 3, 4, 5, 6}))
      .In("Bias", F32({1, 1}, {0.5}))
      .Out("Out", F32({2, 1}, {24.5, 26.5}));
}

}  // namespace oarlock::harness
