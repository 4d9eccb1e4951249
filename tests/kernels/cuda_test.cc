#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "framework/base/error.h"
#include "framework/device/context.h"
#include "kernels/math/gemm.h"
#include "kernels/nn/softmax.h"

namespace oarlock {
namespace {

using testing::HasSubstr;

class CudaModule : public testing::Test {
 protected:
  void SetUp() override {
    try {
      FindBackend("cuda");
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), HasSubstr("no CUDA module"));
      GTEST_SKIP() << error.what();
    }
  }
};

TEST_F(CudaModule, LaunchesEveryBuiltInBody) {
  EXPECT_THAT(MissingLaunchers("cuda", ""), testing::IsEmpty());
  EXPECT_EQ(FindBackend("cuda").Declines("softmax", "", ""), "");
}

TEST_F(CudaModule, DeclinesAPlugInThatListsNoBodies) {
  LoadingLibrary() = "libunlisted.so";
  RecordBodyType({"8Unlisted", 1, nullptr});
  LoadingLibrary() = "";
  EXPECT_THAT(FindBackend("cuda").Declines("any", "libunlisted.so", ""), HasSubstr("has Unlisted"));
}

TEST_F(CudaModule, SaysThatAGpuIsMissing) {
  EXPECT_THAT([] { LeaseDevice({"cuda", "999"}); },
              testing::ThrowsMessage<Error>(HasSubstr("there is no GPU")));
}

// The primitives against the CPU. On the simulated device, this tests the tests.
class Primitives : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      device = LeaseDevice({GetParam()});
    } catch (const Error& error) {
      ASSERT_THAT(error.what(),
                  testing::AnyOf(HasSubstr("no CUDA module"), HasSubstr("there is no GPU")));
      GTEST_SKIP() << error.what();
    }
    context = std::make_unique<Context>(device.get());
  }
  template <class T>
  std::vector<T> Read(const T* from, int64_t count) {
    std::vector<T> values(count);
    context->DownloadBytes(values.data(), from, count * sizeof(T));
    return values;
  }
  // Small whole numbers, whose sums are exact in any order.
  template <class T>
  std::vector<T> Numbers(int64_t count) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(static_cast<int>(random() % 9) - 4);
    return values;
  }

  std::shared_ptr<Device> device;
  std::unique_ptr<Context> context;
  Context host;
  std::mt19937 random{7};
};

TEST_P(Primitives, UploadsMoreThanTheStagingRingHolds) {
  std::vector<int64_t> values(2'500'001);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_TRUE(Read(context->Upload(values), std::ssize(values)) == values);
}

TEST_P(Primitives, ScansAndSortsStably) {
  for (const int64_t count : {1, 100, 70001}) {
    auto keys = Numbers<int64_t>(count);
    auto values = Numbers<int64_t>(count);
    auto* their_keys = context->Upload(keys);
    auto* their_values = context->Upload(values);
    context->SortPairs(their_keys, their_values, count);
    context->ExclusiveScan(their_values, count);
    host.SortPairs(keys.data(), values.data(), count);
    host.ExclusiveScan(values.data(), count);
    EXPECT_TRUE(Read(their_keys, count) == keys) << count;
    EXPECT_TRUE(Read(their_values, count) == values) << count;
  }
}

// A softmax's gradient folds each row: by a thread, a warp, a block or several blocks.
TEST_P(Primitives, ReducesSegmentsOfEveryLength) {
  for (const AxisView shape :
       {AxisView{1000, 2, 1}, {3, 37, 5}, {4100, 300, 1}, {7, 3000, 1}, {3, 100003, 1}}) {
    const int64_t count = shape.outer * shape.size * shape.inner;
    const auto y = Numbers<double>(count);
    const auto dy = Numbers<double>(count);
    std::vector<double> dx(count);
    SoftmaxGrad(host, shape, y.data(), dy.data(), dx.data());
    auto* theirs = context->Scratch<double>(count);
    SoftmaxGrad<double>(*context, shape, context->Upload(y), context->Upload(dy), theirs);
    EXPECT_TRUE(Read(theirs, count) == dx) << shape.size;
  }
}

TEST_P(Primitives, MultipliesStridedBatchesInTrueFloat32) {
  for (int variant = 0; variant < 32; ++variant) {
    const auto bit = [&](int i) { return (variant >> i & 1) != 0; };
    auto a = Numbers<float>(30000);
    for (float& value : a) value *= 4097;  // TF32 would drop the last bit
    const auto b = Numbers<float>(30000);
    auto c = Numbers<float>(30000);
    const int64_t odd = bit(3) ? 1 : 0;
    const auto product = [&](const float* left, const float* right, float* result) {
      return GemmArgs{.m = bit(4) ? 1 : 64,
                      .n = 48,
                      .k = 32,
                      .a = {left + odd, 64 + odd, bit(0), 0},
                      .b = {right, 64, bit(1), 5000 + odd},
                      .c = result + odd,
                      .c_stride = 52,
                      .c_batch_stride = 4000,
                      .batch = 1 + 2 * odd,
                      .alpha = 2,
                      .accumulate = bit(2)};
    };
    float* theirs = context->Upload(c);
    Gemm(*context, product(context->Upload(a), context->Upload(b), theirs));
    Gemm(host, product(a.data(), b.data(), c.data()));
    EXPECT_TRUE(Read(theirs, std::ssize(c)) == c) << variant;
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, Primitives, testing::Values("sim", "cuda"),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace oarlock
