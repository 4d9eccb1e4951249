#include "tests/harness/op_harness.h"

namespace oarlock::harness {
namespace {

OpRow& Scaled(const char* type, Value x, Value scale, Value bias) {
  return Row(type)
      .In("X", std::move(x))
      .In("Scale", std::move(scale))
      .In("Bias", std::move(bias))
      .Batch({"X"});
}

}  // namespace

OARLOCK_OP_TESTS(Normalize) {
  // Rows [1, 7] and [2, 2] have variances 9 and 0; with an epsilon of 16, deviations 5 and 4.
  const Value scale = F32({2}, {10, 20});
  const Value bias = F32({2}, {1, 2});
  const auto batch_norm = [&](Value x) -> OpRow& {
    return Scaled("batch_norm", std::move(x), scale, bias)
        .In("Mean", F32({2}, {1, 0}))
        .In("Variance", F32({2}, {0, 9}))
        .Attr("epsilon", 16.0F)
        .Attr("momentum", 0.5F);
  };
  batch_norm(F32({1, 2, 1, 2}, {1, 7, 2, 2}))
      .Out("Y", F32({1, 2, 1, 2}, {-5, 7, 2, 2}))
      .Out("MeanOut", F32({2}, {2.5, 1}))
      .Out("VarianceOut", F32({2}, {4.5, 4.5}))
      .Out("SavedMean", F32({2}, {4, 2}))
      .Out("SavedVariance", F32({2}, {0.2, 0.25}));
  batch_norm(F32({2, 2}, {1, 2, 7, 2}))
      .Out("Y", F32({2, 2}, {-5, 2, 7, 2}))
      .Out("SavedMean")
      .Out("SavedVariance");
  batch_norm(F32({1, 2}, {3, 4}))
      .Out("Y", F32({1, 2}, {3, 4}))
      .Out("MeanOut", F32({2}, {1, 0}))
      .Out("SavedMean")
      .Out("SavedVariance");
  batch_norm(F32({1, 2, 1, 2}, {1, 7, 2, 2}))
      .Attr("use_global_stats", true)
      .Out("Y", F32({1, 2, 1, 2}, {1, 16, 10, 10}));
  batch_norm(Noise({3, 2, 3, 2}))
      .Attr("data_layout", "NHWC")
      .Out("Y")
      .Out("SavedMean")
      .Out("SavedVariance");
  batch_norm(Noise({3, 2, 5})).Out("Y").Out("SavedMean").Out("SavedVariance");
  batch_norm(Noise({2, 3})).Out("Y").Fails("must have 3 elements");

  Scaled("layer_norm", F32({2, 2}, {1, 7, 2, 2}), scale, bias)
      .Attr("epsilon", 16.0F)
      .Out("Y", F32({2, 2}, {-5, 14, 1, 2}))
      .Out("Mean", F32({2}, {4, 2}))
      .Out("Variance", F32({2}, {9, 0}));
  Scaled("layer_norm", Noise({2, 2, 19}), Noise({19}), Noise({19}))
      .Attr("begin_norm_axis", 2)
      .Out("Y")
      .Out("Mean")
      .Out("Variance");
  Row("layer_norm").In("X", Noise({3, 5})).Out("Y").Out("Mean").Out("Variance");
  Scaled("instance_norm", F32({1, 2, 2}, {1, 7, 2, 2}), scale, bias)
      .Attr("epsilon", 16.0F)
      .Out("Y", F32({1, 2, 2}, {-5, 7, 2, 2}))
      .Out("SavedMean", F32({2}, {4, 2}))
      .Out("SavedVariance", F32({2}, {0.2, 0.25}));
  Scaled("group_norm", F32({1, 2, 1, 1}, {1, 7}), scale, bias)
      .Attr("epsilon", 16.0F)
      .Out("Y", F32({1, 2, 1, 1}, {-5, 14}))
      .Out("Mean", F32({1, 1}, {4}))
      .Out("Variance", F32({1, 1}, {9}));
  for (const char* layout : {"NCHW", "NHWC"}) {
    Scaled("group_norm", Noise({2, 4, 5, 4}), Noise({4}), Noise({4}))
        .Attr("groups", 2)
        .Attr("data_layout", layout)
        .Out("Y")
        .Out("Mean")
        .Out("Variance");
  }
  Row("group_norm")
      .In("X", Noise({1, 3, 2}))
      .Attr("groups", 2)
      .Out("Y")
      .Fails("divide into 2 groups");

  Scaled("affine_channel", F32({1, 2, 1, 2}, {1, 2, 3, 4}), scale, bias)
      .Out("Out", F32({1, 2, 1, 2}, {11, 21, 62, 82}));
}

}  // namespace oarlock::harness
