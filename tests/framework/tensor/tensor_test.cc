#include "framework/tensor/tensor.h"

#include <dlpack/dlpack.h>

#include <cmath>

#include "framework/device/device.h"
#include "framework/tensor/dlpack.h"
#include "framework/tensor/print.h"
#include "framework/tensor/scope.h"
#include "tests/expectations.h"

namespace oarlock {
namespace {

using testing::ElementsAre;

Tensor Six() { return Tensor::FromVector<float>({0, 1, 2, 3, 4, 5}, {3, 2}); }

TEST(Tensor, ViewsShareMemory) {
  const Tensor whole = Six();
  whole.Rows(1, 3).Reshaped({4}).mutable_data<float>()[0] = 9;
  EXPECT_THAT(whole.ToVector<int>(), ElementsAre(0, 1, 9, 3, 4, 5));
  EXPECT_ERROR(whole.Rows(2, 4), "not within dims [3, 2]");
  EXPECT_ERROR(whole.data<double>(), "was used as float64");
  EXPECT_EQ(Tensor::FromScalar<int8_t>(-3).ToScalar<double>(), -3);
}

TEST(Tensor, RefusesSizesPastItsLimits) {
  EXPECT_ERROR(Tensor(DataType::kFloat32, {int64_t{1} << 40, int64_t{1} << 40}), "exceeds 2^63");
  EXPECT_ERROR(Tensor(DataType::kFloat32, {int64_t{1} << 50}), "cannot allocate");
  EXPECT_ERROR(Dims::Filled(10, 1), "rank above 9");
}

TEST(Tensor, HalfTypesKeepEveryValueAndRoundToEven) {
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const float half = BitCast<Float16>(static_cast<uint16_t>(bits));
    const float brain = BitCast<BFloat16>(static_cast<uint16_t>(bits));
    ASSERT_TRUE(std::isnan(half) || Float16(half).bits == bits);
    ASSERT_TRUE(std::isnan(brain) || BFloat16(brain).bits == bits);
  }
  EXPECT_EQ(float{Float16(2049.0F)}, 2048);
  EXPECT_EQ(float{Float16(2051.0F)}, 2052);
  EXPECT_EQ(float{Float16(65520.0F)}, INFINITY);
  EXPECT_EQ(float{BFloat16(257.0F)}, 256);
}

TEST(Tensor, CopiesOnAStreamArriveAfterTheWait) {
  const auto device = LeaseDevice({"sim"});
  const Tensor there = Six().CopyTo(Place::Of(device.get()));
  Tensor back(DataType::kFloat32, {3, 2}, Place::Pinned(*device));
  back.mutable_data<float>()[5] = -1;
  back.CopyFrom(there, device.get());
  EXPECT_EQ(back.data<float>()[5], -1);
  device->Wait();
  EXPECT_EQ(back.ToVector<float>(), Six().ToVector<float>());
}

TEST(Tensor, PassesThroughDlpackWithoutACopy) {
  for (const DataType dtype : kDataTypes) {
    Tensor tensor(dtype, {1, 2, 3, 4});
    tensor.set_layout(Layout::kChannelsLast);
    DLManagedTensorVersioned* managed = ToDLPack(tensor);
    EXPECT_EQ(managed->dl_tensor.dtype.bits, 8 * SizeOf(dtype));
    EXPECT_EQ(managed->dl_tensor.strides[1], 1);
    {
      const Tensor back = FromDLPack(managed);
      EXPECT_EQ(back.raw(), tensor.raw());
      EXPECT_EQ(ToString(back), ToString(tensor));
    }
    EXPECT_EQ(tensor.buffer().use_count(), 1);
  }
}

TEST(Tensor, PrintsWithOptions) {
  EXPECT_EQ(FormatValues(Six(), {.precision = 1}), "[[0.0, 1.0],\n [2.0, 3.0],\n [4.0, 5.0]]");
  const Tensor flat = Six().Reshaped({6});
  EXPECT_EQ(FormatValues(flat, {.precision = 0, .threshold = 5, .edge_items = 1}), "[0, ..., 5]");
  EXPECT_EQ(FormatValues(flat, {.precision = 0, .line_width = 10}), "[0, 1, 2,\n 3, 4, 5]");
  EXPECT_EQ(FormatValues(Tensor::FromScalar(1500.0), {.precision = 1, .scientific = true}),
            "1.5e+03");
}

TEST(Scope, ChildrenSeeAndHideTheirParents) {
  Scope parent;
  parent.Local("a") = Six();
  Scope& child = parent.NewChild();
  EXPECT_EQ(child.Find("a"), parent.Find("a"));
  child.Local("a") = TensorArray();
  EXPECT_TRUE(parent.Get("a").Is<Tensor>());
  EXPECT_ERROR(child.Get("a").tensor(), "found a tensor array");
  EXPECT_ERROR(parent.Get("b"), "no variable \"b\"");
}

}  // namespace
}  // namespace oarlock
