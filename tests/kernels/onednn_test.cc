#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <thread>

#include "framework/tensor/tensor.h"
#include "kernels/nn/conv.h"
#include "kernels/nn/find_dnn.h"
#include "kernels/nn/shape_cache.h"
#include "kernels/nn/softmax.h"
#include "kernels/onednn/dnn.h"

namespace oarlock {
namespace {

using Floats = std::vector<float>;

Context On(Library library) {
  Context context;
  context.BeginStep(library);
  return context;
}

// Small whole numbers, whose sums are exact in any order.
Floats Numbers(int64_t count, std::mt19937& random) {
  Floats values(count);
  for (float& value : values) value = static_cast<float>(random() % 7) - 3;
  return values;
}

ConvShape Pointwise(int64_t height, int64_t width) {
  return {{1, 16, height, width, true}, {1, 32, height, width, true}};
}

Floats Convolve(Library library, const ConvShape& shape, const Floats& x, const Tensor& filter) {
  Context context = On(library);
  Floats y(shape.out.numel());
  Conv(context, shape, x.data(), filter.data<float>(), filter.buffer().get(), y.data());
  return y;
}

TEST(ShapeCache, ForgetsWhatWasUsedLongestAgo) {
  ShapeCache<int> cache(2);
  int made = 0;
  const auto get = [&](int key) { return *cache.Get(ShapeKey(key), [&] { return ++made; }); };
  EXPECT_THAT((std::vector{get(1), get(2), get(1), get(3), get(1), get(2)}),
              testing::ElementsAre(1, 2, 1, 3, 1, 4));
  EXPECT_EQ(cache.size(), 2);
}

int64_t ResidentBytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

TEST(OneDnn, MemoryLevelsOffOverTenThousandShapes) {
  const ThreadBudget budget(1);
  const Floats x(16L * 100 * 100, 1);
  const Tensor filter = Tensor::FromVector(Floats(512, 1));
  [[maybe_unused]] int64_t settled = 0;
  for (int64_t i = 0; i < 10000; ++i) {
    if (i == 3000) settled = ResidentBytes();
    const int64_t scrambled = i * 7919 % 10000;
    const ConvShape shape = Pointwise(1 + scrambled % 100, 1 + scrambled / 100);
    ASSERT_EQ(Convolve(Library::kOneDnn, shape, x, filter).back(), 16);
  }
  EXPECT_EQ(onednn::CachedPrimitives(), onednn::kMostPrimitives);
#ifndef __SANITIZE_ADDRESS__  // which holds on to freed memory
  EXPECT_LT(ResidentBytes() - settled, 16 << 20);
#endif
  RecordProperty("resident_bytes", Cat(settled, " and then ", ResidentBytes()));
}

TEST(OneDnn, PacksAFilterAgainOnlyAfterItIsWritten) {
  const Floats x(64, 1);
  Tensor filter = Tensor::FromVector(Floats(512, 1));
  float* weights = filter.mutable_data<float>();
  EXPECT_EQ(Convolve(Library::kOneDnn, Pointwise(2, 2), x, filter)[0], 16);
  weights[0] = 2;  // behind the buffer's back
  EXPECT_EQ(Convolve(Library::kOneDnn, Pointwise(2, 2), x, filter)[0], 16);
  filter.mutable_data<float>()[0] = 3;
  EXPECT_EQ(Convolve(Library::kOneDnn, Pointwise(2, 2), x, filter)[0], 18);
}

TEST(OneDnn, ServesManyThreadsAtOnce) {
  std::mt19937 seeded(1);
  const Tensor filter = Tensor::FromVector(Numbers(32L * 16 * 9, seeded));
  const auto predict = [&](int seed) {
    std::mt19937 random(seed);
    const ThreadBudget budget(1 + seed % 2);
    for (int turn = 0; turn < 20; ++turn) {
      const int64_t side = 5 + turn % 4;
      const ConvShape shape{{2, 16, side, side, true}, {2, 32, side - 2, side - 2, true}, {3}, {3}};
      const Floats x = Numbers(shape.in.numel(), random);
      EXPECT_TRUE(Convolve(Library::kOneDnn, shape, x, filter) ==
                  Convolve(Library::kCpu, shape, x, filter));
    }
  };
  std::vector<std::jthread> threads(4);
  for (int i = 0; i < 4; ++i) threads[i] = std::jthread(predict, i);
}

TEST(OneDnn, AgreesWithThePlainConvolutionOnRandomShapes) {
  std::mt19937 random(3);
  const auto upto = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
  for (int turn = 0; turn < 150; ++turn) {
    ConvShape s{.groups = turn % 3 == 0 ? 1 : upto(17)};
    s.in = {upto(3), s.groups * (turn % 3 == 1 ? 1 : upto(20)), 0, 0, turn % 4 != 0};
    s.out = {s.in.n, s.groups * (turn % 6 == 1 ? 1 : upto(20)), 0, 0, s.in.channels_last};
    for (const auto& [slide, from, to] :
         {std::tie(s.y, s.in.h, s.out.h), std::tie(s.x, s.in.w, s.out.w)}) {
      slide = {upto(3), upto(3), upto(2)};
      slide.before = upto(static_cast<int>(slide.extent())) - 1;
      slide.after = upto(3) - 1;
      from = std::max<int64_t>(slide.extent() - slide.before - slide.after, 1) + upto(9) - 1;
      to = (from + slide.before + slide.after - slide.extent()) / slide.stride + 1;
    }
    const Floats x = Numbers(s.in.numel(), random);
    const Floats filter = Numbers(s.out.c * s.filter_width(), random);
    const Floats dy = Numbers(s.out.numel(), random);
    const auto run = [&](Library library) {
      Context context = On(library);
      std::array results{dy, x, filter};
      Conv(context, s, x.data(), filter.data(), nullptr, results[0].data());
      ConvDataGrad(context, s, filter.data(), nullptr, dy.data(), results[1].data());
      ConvFilterGrad(context, s, x.data(), dy.data(), results[2].data());
      return results;
    };
    EXPECT_TRUE(run(Library::kOneDnn) == run(Library::kCpu)) << "turn " << turn;
  }
}

TEST(Softmax, PassesNaNOnToItsOwnLineAlone) {
  for (const Library library : {Library::kOneDnn, Library::kCpu}) {
    for (const int64_t size : {2, 5, 300}) {
      Context context = On(library);
      Floats values(2 * size, 0);
      values[1] = NAN;
      Softmax(context, {2, size, 1}, values.data(), values.data());
      EXPECT_TRUE(std::isnan(values[0]) && std::isnan(values[1])) << ToString(library) << size;
      EXPECT_FLOAT_EQ(values[size], 1.0F / static_cast<float>(size));
    }
  }
}

}  // namespace
}  // namespace oarlock
