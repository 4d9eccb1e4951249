#include "kernels/math/gemm.h"

#include "kernels/math/gemm_parts.h"
#include "kernels/math/packed.h"
#include "kernels/simd/binary.h"
#include "kernels/tensor/strided_copy.h"

namespace oarlock {
namespace {

// Multiply-adds that take as long as one simple element operation.
constexpr int64_t kTermsPerOperation = 8;
// Threads split C at multiples of this many rows or columns.
constexpr int64_t kRowGrain = 16;
constexpr int64_t kColumnGrain = 64;

// Null stays null.
template <class Pointer>
Pointer Advance(Pointer data, DataType dtype, int64_t elements) {
  return data == nullptr ? nullptr : Advanced(data, elements * SizeOf(dtype));
}

GemmArgs MatrixOf(GemmArgs args, int64_t index) {
  args.a.data = Advance(args.a.data, args.dtype, index * args.a.batch_stride);
  args.b.data = Advance(args.b.data, args.dtype, index * args.b.batch_stride);
  args.c = Advance(args.c, args.dtype, index * args.c_batch_stride);
  args.batch = 1;
  return args;
}

GemmArgs ColumnsOf(GemmArgs args, int64_t begin, int64_t end) {
  args.b = From(args.b, args.dtype, 0, begin);
  args.c = Advance(args.c, args.dtype, begin);
  args.n = end - begin;
  return args;
}

void OneDnnIfLarge(const GemmArgs& args, const void* bias) {
  const bool large = args.m >= 64 && args.n >= 32 && args.k >= 32;
  large ? OneDnnGemm(args, static_cast<const float*>(bias)) : HighwayGemm(args, bias);
}

OneThreadGemm KernelFor(const Context& context, DataType dtype) {
  return context.library() == Library::kOneDnn && dtype == DataType::kFloat32 ? OneDnnIfLarge
                                                                              : HighwayGemm;
}

// The first thread writes C, and the others' sums are added to it.
void ShareTerms(Context& context, OneThreadGemm kernel, const GemmArgs& args, const void* bias) {
  const int64_t parts = Threads();
  const int64_t size = args.m * args.n;
  auto* sums = context.Scratch<float>((parts - 1) * size);
  const auto bound = [&](int64_t part) {
    return part == parts ? args.k : args.k * part / parts / kRowGrain * kRowGrain;
  };
  ParallelTasks(parts, [&](int64_t i) {
    GemmArgs part = args;
    part.k = bound(i + 1) - bound(i);
    part.a = From(args.a, args.dtype, 0, bound(i));
    part.b = From(args.b, args.dtype, bound(i), 0);
    if (i > 0) {
      part.c = sums + (i - 1) * size;
      part.c_stride = args.n;
      part.accumulate = false;
    }
    kernel(part, i == 0 ? bias : nullptr);
  });
  ParallelFor(args.m, 2 * parts * args.n, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      float* c = static_cast<float*>(args.c) + row * args.c_stride;
      for (int64_t i = 0; i < parts - 1; ++i)
        simd::AddInto(sums + i * size + row * args.n, args.n, c);
    }
  });
}

template <class T>
void Start(Context& context, const GemmArgs& args, const void* bias) {
  for (int64_t i = 0; i < args.batch; ++i) {
    context.ForEach(
        args.m * args.n,
        StartProduct<T>{args.n, args.c_stride, args.accumulate, static_cast<const T*>(bias),
                        static_cast<T*>(args.c) + i * args.c_batch_stride});
  }
}

}  // namespace

GemmArgs RowsOf(GemmArgs args, int64_t begin, int64_t end) {
  args.a = From(args.a, args.dtype, begin, 0);
  args.c = Advance(args.c, args.dtype, begin * args.c_stride);
  args.m = end - begin;
  return args;
}

Split SplitFor(int64_t m, int64_t n, int64_t k) {
  constexpr int64_t kCachedValues = 200000;
  const int64_t threads = Threads();
  if (threads > 1 && k >= 256 * threads && 3 * std::max(m, n) <= k && m * n >= 1024)
    return Split::kTerms;
  // Rows are preferred: the steps before and after a product share them out alike.
  const bool many_rows = m >= 4 * kRowGrain * threads && (n * k <= kCachedValues || n < 2 * m);
  return m > kRowGrain && (many_rows || m >= n) ? Split::kRows : Split::kColumns;
}

void ShareProduct(Context& context, OneThreadGemm kernel, const GemmArgs& args, const void* bias) {
  const Split split = SplitFor(args.m, args.n, args.k);
  if (split == Split::kTerms && args.dtype == DataType::kFloat32)
    return ShareTerms(context, kernel, args, bias);
  if (split == Split::kRows || (split == Split::kTerms && args.m >= args.n)) {
    return ShareGrains(args.m, kRowGrain, kRowGrain * args.n * args.k / kTermsPerOperation,
                       [&](int64_t begin, int64_t end) { kernel(RowsOf(args, begin, end), bias); });
  }
  // With few rows, the time goes into reading B.
  ShareGrains(args.n, kColumnGrain,
              kColumnGrain * std::max<int64_t>(args.m, 4) * args.k / kTermsPerOperation,
              [&](int64_t begin, int64_t end) {
                kernel(ColumnsOf(args, begin, end), Advance(bias, args.dtype, begin));
              });
}

bool Rounds(const Context& context, const GemmArgs& args) {
  constexpr int64_t kLeast = 64;
  return context.precision() == Precision::kBFloat16 && context.library() == Library::kOneDnn &&
         args.dtype == DataType::kFloat32 && args.batch == 1 && args.alpha == 1 &&
         std::min({args.m, args.n, args.k}) >= kLeast;
}

void WeightGradient(Context& context, const GemmArgs& args) {
  Rounds(context, args) ? ShareProduct(context, BFloat16Gemm, args, nullptr) : Gemm(context, args);
}

void Gemm(Context& context, const GemmArgs& args, const void* bias) {
  if (args.m == 0 || args.n == 0 || args.batch == 0) return;
  if (args.k == 0 || (!context.on_host() && bias != nullptr)) {
    args.dtype == DataType::kFloat32 ? Start<float>(context, args, bias)
                                     : Start<double>(context, args, bias);
    GemmArgs rest = args;
    rest.accumulate = true;
    if (args.k > 0) context.device()->Gemm(rest);
  } else if (!context.on_host()) {
    context.device()->Gemm(args);
  } else if (args.b.owner != nullptr && !args.a.transposed && Rounds(context, args)) {
    ShareProduct(context, BFloat16Gemm, args, bias);
  } else if (args.batch == 1 && KeepsCopy(context, args.b.owner) &&
             args.dtype == DataType::kFloat32 && args.alpha == 1 && !args.a.transposed) {
    const PackedWeights weights(context, args.b, args.k, args.n);
    auto* c = static_cast<float*>(args.c);
    Multiply({args.m,
              static_cast<const float*>(args.a.data),
              args.a.stride,
              weights.matrix(),
              c,
              args.c_stride,
              {.bias = static_cast<const float*>(bias), .addend = args.accumulate ? c : nullptr}});
  } else if (args.batch == 1) {
    ShareProduct(context, KernelFor(context, args.dtype), args, bias);
  } else {
    ParallelFor(args.batch, 8 + args.m * args.n * args.k / kTermsPerOperation,
                [&](int64_t begin, int64_t end) {
                  for (int64_t i = begin; i < end; ++i)
                    ShareProduct(context, KernelFor(context, args.dtype), MatrixOf(args, i), bias);
                });
  }
}

}  // namespace oarlock
