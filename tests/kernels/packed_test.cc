// Packed products and the convolutions made of them, on random shapes, against the plain kernels.
#include "kernels/math/packed.h"

#include <gtest/gtest.h>

#include <random>

#include "framework/tensor/tensor.h"
#include "kernels/math/gemm.h"
#include "kernels/math/gemm_parts.h"
#include "kernels/math/precision.h"
#include "kernels/nn/conv.h"
#include "kernels/nn/direct_conv.h"
#include "tests/kernels/targets.h"

namespace oarlock {
namespace {

using Floats = std::vector<float>;

class Packed : public testing::Test {
 protected:
  int64_t Pick(std::initializer_list<int64_t> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  // Small whole numbers, whose sums are exact in any order.
  Floats Numbers(int64_t count) {
    Floats values(count);
    for (float& value : values) value = static_cast<float>(random_() % 5) - 2;
    return values;
  }
  const float* Maybe(const Floats& values) { return random_() % 2 == 0 ? values.data() : nullptr; }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
  ThreadBudget threads_{3};
  Context context_;
};

TEST_F(Packed, ProductsMatchPlainLoops) {
  OnEachTarget([&] {
    for (int trial = 0; trial < 150; ++trial) {
      const int64_t n = Pick({1, 7, 16, 24, 50, 64, 96, 129, 200});
      const int64_t k = Pick({1, 5, 33, 130, 1030});
      const int64_t m =
          k > 100 ? Pick({1, 1, 2, 7, 13}) : 1 + static_cast<int64_t>(random_() % 110);
      const bool transposed = trial % 2 == 0;
      const Floats a = Numbers(m * k), b = Numbers(k * n), scale = Numbers(n), bias = Numbers(n),
                   addend = Numbers(m * n);
      const Epilogue<float> e{Maybe(scale),
                              Maybe(bias),
                              Maybe(addend),
                              {trial % 3 == 0 ? Activation::kRelu : Activation::kIdentity}};
      Floats wanted(m * n), got(m * n, 99);
      for (int64_t i = 0; i < m * n; ++i) {
        float sum = 0;
        for (int64_t j = 0; j < k; ++j)
          sum += a[i / n * k + j] * b[transposed ? i % n * k + j : j * n + i % n];
        sum = sum * (e.scale != nullptr ? scale[i % n] : 1) +
              (e.bias != nullptr ? bias[i % n] : 0) + (e.addend != nullptr ? addend[i] : 0);
        wanted[i] = trial % 3 == 0 ? std::max(sum, 0.0F) : sum;
      }
      const PackedWeights weights(context_, {b.data(), transposed ? k : n, transposed}, k, n);
      Multiply(
          {m, a.data(), k, weights.matrix(), got.data(), n, e, {}, trial % 5 < 2, trial % 7 < 3});
      ASSERT_EQ(got, wanted) << m << " x " << k << " x " << n;
    }
  });
}

TEST_F(Packed, ProductsThatSkipZerosMatchDenseOnesHoweverTheyAreShared) {
  OnEachTarget([&] {
    for (const auto& [m, n, k] : {std::array<int64_t, 3>{1, 1, 1},
                                  {67, 130, 65},
                                  {1031, 50, 300},
                                  {70, 1400, 150},
                                  {33, 47, 2500},
                                  {600, 140, 700}}) {
      for (int form = 0; form < 4; ++form) {
        const Floats a = Numbers(m * k), b = Numbers(k * n);
        Floats wanted(m * n);
        GemmArgs args{DataType::kFloat32,
                      m,
                      n,
                      k,
                      {a.data(), form % 2 == 0 ? k : m, form % 2 != 0},
                      {b.data(), form < 2 ? n : k, form >= 2},
                      wanted.data(),
                      n};
        OneDnnGemm(args, nullptr);
        for (const OneThreadGemm kernel : {SparseLeftGemm, SparseRightGemm, SparseLeftBFloat16Gemm,
                                           SparseRightBFloat16Gemm, HighwayGemm}) {
          Floats got(m * n, 99);
          args.c = got.data();
          ShareProduct(context_, kernel, args, nullptr);
          ASSERT_EQ(got, wanted) << m << " x " << k << " x " << n << ", form " << form;
        }
      }
    }
  });
}

TEST_F(Packed, AKeptCopyFollowsItsWeights) {
  context_.BeginRun(/*predicts=*/true);
  Tensor weights = Tensor::FromVector<float>({1, 2});
  const auto product = [&] {
    const Floats x = {10, 1};
    float y = 0;
    Gemm(context_, 1, 1, 2, Matrix(x.data(), 2),
         {weights.raw(), 1, false, 0, weights.buffer().get()}, &y);
    return y;
  };
  EXPECT_EQ(product(), 12);
  weights.mutable_data<float>()[0] = 3;
  EXPECT_EQ(product(), 32);
}

// 257 is not a bfloat16, and rounds to the even neighbour.
TEST_F(Packed, ProductsInBFloat16RoundOnlyTheirFactors) {
  if (!HasBFloat16()) GTEST_SKIP() << "this processor has no bfloat16 instructions";
  OnEachTarget([&] {
    const Buffer owner;
    for (int trial = 0; trial < 24; ++trial) {
      const int64_t m = Pick({64, 80, 592}), n = Pick({64, 71, 300}), k = Pick({65, 128, 1100});
      const bool gradient = trial % 3 == 0, transposed = trial % 2 == 0;
      Floats a = Numbers(m * k), wanted = Numbers(m * n), got = wanted;
      const Floats b = Numbers(k * n), bias = Numbers(n);
      GemmArgs args{DataType::kFloat32,
                    m,
                    n,
                    k,
                    {a.data(), gradient ? m : k, gradient},
                    {b.data(), transposed ? k : n, transposed, 0, &owner},
                    wanted.data(),
                    n};
      args.accumulate = trial % 5 == 0;
      a[0] = 256;
      Gemm(context_, args, gradient ? nullptr : bias.data());
      a[0] = 257;
      args.c = got.data();
      Context rounding;
      rounding.BeginStep(Library::kOneDnn);
      rounding.set_precision(Precision::kBFloat16);
      gradient ? WeightGradient(rounding, args) : Gemm(rounding, args, bias.data());
      ASSERT_EQ(got, wanted) << m << " x " << k << " x " << n;
    }
  });
}

TEST_F(Packed, DirectConvolutionsMatchThePlainOnes) {
  OnEachTarget([&] {
    for (int trial = 0; trial < 240; ++trial) {
      const bool depthwise = trial % 3 == 1;
      const bool transposed = trial % 6 == 2;
      ConvShape s{
          {Pick({1, 2}), Pick({2, 3, 8, 24, 40}), Pick({1, 2, 5, 9}), Pick({1, 6, 17, 53}), true}};
      s.groups = depthwise ? s.in.c : 1;
      s.out = {s.in.n, depthwise ? s.in.c : Pick({1, 8, 24, 70}), 0, 0, true};
      const bool square = trial % 6 == 3;
      for (auto [slide, size, windows] :
           {std::tie(s.y, s.in.h, s.out.h), std::tie(s.x, s.in.w, s.out.w)}) {
        slide = {depthwise ? Pick({3, 5}) : Pick({1, 2, 3}), Pick({1, 2}),
                 depthwise ? 1 : Pick({1, 1, 2})};
        if (square) slide = {3};
        slide.before = slide.after =
            size < slide.extent() ? slide.extent() / 2 : Pick({0, slide.extent() / 2});
        if (transposed) {
          slide = {slide.size, slide.size};
          size *= slide.size;
        }
        windows = (size + 2 * slide.before - slide.extent()) / slide.stride + 1;
      }
      const Images& result = transposed ? s.in : s.out;
      const Floats x = Numbers((transposed ? s.out : s.in).numel()),
                   filter = Numbers(s.out.c * s.filter_width()), scale = Numbers(result.c),
                   bias = Numbers(result.c), addend = Numbers(result.numel());
      const Epilogue<float> e{Maybe(scale),
                              Maybe(bias),
                              Maybe(addend),
                              {trial % 5 < 3 ? Activation::kRelu : Activation::kIdentity}};
      Floats wanted(result.numel()), got(result.numel(), 99);
      ConvLayer(context_, s, transposed, x.data(), filter.data(), nullptr, e, wanted.data());
      ASSERT_TRUE((transposed ? DirectTransposedConv : DirectConv)(context_, s, x.data(),
                                                                   {filter.data()}, e, got.data()));
      ASSERT_EQ(got, wanted) << "trial " << trial;
      context_.BeginStep(Library::kCpu);
    }
  });
}

}  // namespace
}  // namespace oarlock
