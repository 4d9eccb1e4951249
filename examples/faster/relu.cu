// A hand-written CUDA kernel, on the stream of its step.
#include "framework/op/registry.h"
#include "kernels/cuda/launch.cuh"

namespace oarlock {
namespace {

__global__ void ReluKernel(const float* x, float* y, int64_t count) {
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
       i += int64_t{gridDim.x} * blockDim.x) {
    y[i] = x[i] < 0 ? 0 : x[i];
  }
}

void Relu(const OperatorWithKernel& op, Frame& f) {
  const Slot x = op.Input("X");
  if (f.numel(x) == 0) return;
  ReluKernel<<<cuda::BlocksFor(f.numel(x)), cuda::kBlockThreads, 0,
               cuda::StreamOf(*f.context().device())>>>(
      f.Read<float>(x), f.Write<float>(op.Output("Out")), f.numel(x));
  cuda::CheckLaunch("ReluKernel");
}

}  // namespace

OARLOCK_REGISTER(r) {
  r.AddKernel("relu",
              {.key = {Library::kCuda, DataType::kFloat32}, .run = &Relu, .backend = "cuda"});
}

}  // namespace oarlock
