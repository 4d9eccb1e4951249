// oneDNN's products, each on one thread. Its matmul primitive is the fastest, but takes a
// millisecond to make for a shape. So the size that follows the batch is cut into a few fixed
// lengths, and products without weights go to sgemm.
#include "kernels/math/gemm.h"

#include <array>
#include <bit>
#include <dnnl.hpp>
#include <map>

#include "framework/base/error.h"
#include "kernels/math/gemm_parts.h"
#include "kernels/simd/bfloat.h"

namespace oarlock {
namespace {

constexpr size_t kMostPrimitives = 256;  // for each thread

// A primitive with its arguments, whose addresses are set for each call. Factors in bfloat16 are
// laid out as kernels/simd/bfloat.h says.
class Matmul {
 public:
  Matmul(const GemmArgs& args, bool has_bias) {
    static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
    const auto matrix = [](int64_t rows, int64_t columns, int64_t stride, bool transposed) {
      return dnnl::memory::desc(
          {rows, columns}, dnnl::memory::data_type::f32,
          transposed ? dnnl::memory::dims{1, stride} : dnnl::memory::dims{stride, 1});
    };
    dnnl::memory::desc descs[] = {
        matrix(args.m, args.k, args.a.stride, args.a.transposed),
        matrix(args.k, args.n, args.b.stride, args.b.transposed),
        has_bias ? matrix(1, args.n, args.n, false) : dnnl::memory::desc(),
        matrix(args.m, args.n, args.c_stride, false)};
    if (args.dtype == DataType::kBFloat16) {
      descs[0] = {{args.m, args.k}, dnnl::memory::data_type::bf16, dnnl::memory::format_tag::ab};
      descs[1] = {
          {args.k, args.n}, dnnl::memory::data_type::bf16, dnnl::memory::format_tag::BA16a64b2a};
    }
    dnnl::primitive_attr attributes;
    dnnl::post_ops after;
    if (args.accumulate) after.append_sum();
    attributes.set_post_ops(after);
    const dnnl::matmul::primitive_desc chosen(kEngine, descs[0], descs[1], descs[2], descs[3],
                                              attributes);
    primitive_ = dnnl::matmul(chosen);
    stream_ = dnnl::stream(kEngine);
    for (size_t i = 0; i < memory_.size(); ++i) {
      memory_[i] = dnnl::memory(descs[i], kEngine, DNNL_MEMORY_NONE);
    }
  }

  void Run(const GemmArgs& args, const float* bias) {
    const void* data[] = {args.a.data, args.b.data, bias, args.c};
    dnnl_exec_arg_t list[] = {{DNNL_ARG_SRC}, {DNNL_ARG_WEIGHTS}, {DNNL_ARG_BIAS}, {DNNL_ARG_DST}};
    int count = 0;
    for (size_t i = 0; i < memory_.size(); ++i) {
      if (data[i] == nullptr) continue;
      memory_[i].set_data_handle(const_cast<void*>(data[i]));
      list[count++] = {list[i].arg, memory_[i].get()};
    }
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), stream_.get(), count, list),
                            "oneDNN's matmul failed");
  }

 private:
  dnnl::matmul primitive_;
  dnnl::stream stream_;
  std::array<dnnl::memory, 4> memory_;
};

void RunPrimitive(const GemmArgs& args, const float* bias) {
  thread_local std::map<std::array<int64_t, 11>, Matmul> cache;
  const std::array<int64_t, 11> key{args.m,
                                    args.n,
                                    args.k,
                                    args.a.stride,
                                    args.b.stride,
                                    args.c_stride,
                                    args.a.transposed,
                                    args.b.transposed,
                                    args.accumulate,
                                    bias != nullptr,
                                    static_cast<int64_t>(args.dtype)};
  if (cache.size() >= kMostPrimitives && !cache.contains(key)) cache.clear();
  cache.try_emplace(key, args, bias != nullptr).first->second.Run(args, bias);
}

void RunSgemm(const GemmArgs& args, const float* bias) {
  auto* c = static_cast<float*>(args.c);
  if (bias != nullptr) {
    const StartProduct<float> start{args.n, args.c_stride, args.accumulate, bias, c};
    RunOnHost<StartProduct<float>>(&start, 0, args.m * args.n);
  }
  dnnl::error::wrap_c_api(
      dnnl_sgemm(args.a.transposed ? 'T' : 'N', args.b.transposed ? 'T' : 'N', args.m, args.n,
                 args.k, static_cast<float>(args.alpha), static_cast<const float*>(args.a.data),
                 args.a.stride, static_cast<const float*>(args.b.data), args.b.stride,
                 args.accumulate || bias != nullptr ? 1 : 0, c, args.c_stride),
      "oneDNN's sgemm failed");
}

// Each thread's memory for rounded factors. It is not the framework's, whose allocator tests
// replace.
uint32_t* Words(int64_t count) {
  struct alignas(64) Line {
    uint32_t words[16];
  };
  thread_local std::vector<Line> lines;
  if (std::ssize(lines) * 16 < count) lines = std::vector<Line>(count / 16 + 1);
  return lines[0].words;
}

}  // namespace

// A transposed A has a row for each feature, and a term for each row of the batch.
void BFloat16Gemm(const GemmArgs& args, const void* bias) {
  constexpr int64_t kMostTerms = 1024;
  constexpr int64_t kMostRows = 512;
  constexpr int64_t kMostColumns = 256;
  constexpr int64_t kFewRows = 16;
  const ThreadBudget alone(1);
  const int64_t rows = args.a.transposed ? args.m : args.m / kFewRows * kFewRows;
  const int64_t grain = args.a.transposed ? 128 : 32;
  const int64_t blocks = (args.k + kMostTerms - 1) / kMostTerms;
  const int64_t depth = (args.k + blocks * grain - 1) / (blocks * grain) * grain;
  uint32_t* left = Words((kMostRows + kMostColumns) * depth / 2);
  uint32_t* right = left + kMostRows * depth / 2;
  for (int64_t term = 0; term < args.k; term += depth) {
    const int64_t terms = std::min(depth, args.k - term);
    const int64_t pairs = (terms + grain - 1) / grain * grain / 2;
    for (int64_t top = 0; top < rows; top += kMostRows) {
      const int64_t height = std::min(kMostRows, rows - top);
      simd::RoundLeftFactor(From(args.a, args.dtype, top, term), height, terms, pairs, left);
      for (int64_t column = 0; column < args.n; column += kMostColumns) {
        const int64_t columns = std::min(kMostColumns, args.n - column);
        simd::RoundRightFactor(From(args.b, args.dtype, term, column), terms, columns, pairs,
                               right);
        for (int64_t row = 0, length = 0; row < height; row += length) {
          length = args.a.transposed ? height
                                     : static_cast<int64_t>(std::bit_floor<uint64_t>(height - row));
          RunPrimitive(
              {.dtype = DataType::kBFloat16,
               .m = length,
               .n = columns,
               .k = 2 * pairs,
               .a = {left + row * pairs, 2 * pairs},
               .b = {right, columns},
               .c = static_cast<float*>(args.c) + (top + row) * args.c_stride + column,
               .c_stride = args.c_stride,
               .accumulate = args.accumulate || term > 0},
              bias != nullptr && term == 0 ? static_cast<const float*>(bias) + column : nullptr);
        }
      }
    }
  }
  if (rows < args.m) HighwayGemm(RowsOf(args, rows, args.m), bias);
}

void OneDnnGemm(const GemmArgs& args, const float* bias) {
  const ThreadBudget alone(1);
  if (args.alpha != 1 || args.b.owner == nullptr || args.a.transposed) return RunSgemm(args, bias);
  int64_t row = 0;
  for (const int64_t length : {256, 64}) {
    for (; row + length <= args.m; row += length)
      RunPrimitive(RowsOf(args, row, row + length), bias);
  }
  if (row < args.m) HighwayGemm(RowsOf(args, row, args.m), bias);
}

}  // namespace oarlock
