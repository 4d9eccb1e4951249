// oneDNN's products, each on one thread. Its matmul primitive is the fastest, but takes a
// millisecond to make for a shape. So the size that follows the batch is cut into a few fixed
// lengths, and products without weights go to sgemm.
#include "kernels/math/gemm.h"

#include <array>
#include <dnnl.hpp>
#include <map>

#include "framework/base/error.h"
#include "kernels/math/gemm_parts.h"

namespace oarlock {
namespace {

constexpr size_t kMostPrimitives = 256;  // for each thread

// A primitive with its arguments, whose addresses are set for each call.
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
  thread_local std::map<std::array<int64_t, 10>, Matmul> cache;
  const std::array<int64_t, 10> key{args.m,
                                    args.n,
                                    args.k,
                                    args.a.stride,
                                    args.b.stride,
                                    args.c_stride,
                                    args.a.transposed,
                                    args.b.transposed,
                                    args.accumulate,
                                    bias != nullptr};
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

}  // namespace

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
