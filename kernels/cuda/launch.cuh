// Makes kernel bodies (framework/device/body.h) launchable on CUDA. A .cu file lists them, once:
//
//   OARLOCK_CUDA_BODIES(b) {
//     b.Add<MarkSegments>();
//     b.Add<PoolSequences, float, double>();   // PoolSequences<float> and PoolSequences<double>
//   }
//
// A hand-written kernel is launched on cuda::StreamOf(device), and followed by cuda::CheckLaunch.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <typeinfo>

#include "framework/device/body.h"
#include "framework/device/device.h"
#include "kernels/cuda/runtime.h"

namespace oarlock::cuda {

inline constexpr int kBlockThreads = 256;

// Kernels stride by the grid, so any count fits.
inline unsigned BlocksFor(int64_t threads) {
  return static_cast<unsigned>(
      std::min<int64_t>((threads + kBlockThreads - 1) / kBlockThreads, 1 << 20));
}

template <class Body>
__global__ void __launch_bounds__(kBlockThreads)
    RunItems(const __grid_constant__ Body body, int64_t count) {
  const int64_t step = int64_t{gridDim.x} * kBlockThreads;
  for (int64_t i = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; i < count; i += step)
    RunItem(body, i);
}

// How the segments of a Reduce are shared out. It depends on sizes alone, so sums are repeatable.
struct Folding {
  int64_t outputs;
  int lanes = 1;         // threads that fold one part: a power of two, up to a block
  int parts = 1;         // of each segment
  int folded_parts = 0;  // in a second pass, how many results the first left for each segment

  Folding(int64_t count, int64_t length) : outputs(count) {
    const int most = count >= 4096 ? 32 : kBlockThreads;
    while (lanes < most && lanes * int64_t{8} < length) lanes *= 2;
    const int64_t wanted = std::min<int64_t>(length / (16 * kBlockThreads), 1024 / count);
    if (wanted > 1) parts = static_cast<int>(wanted);
  }
  unsigned blocks() const { return BlocksFor(outputs * parts * lanes); }
};

template <class Body>
__global__ void __launch_bounds__(kBlockThreads)
    FoldSegments(const __grid_constant__ Body body, Folding plan, typename Body::Value* partial) {
  using Value = typename Body::Value;
  __shared__ __align__(16) unsigned char storage[kBlockThreads * sizeof(Value)];
  Value* mine = reinterpret_cast<Value*>(storage) + threadIdx.x;
  const int lane = threadIdx.x % plan.lanes;
  const int64_t per_block = kBlockThreads / plan.lanes;
  const int64_t items = plan.outputs * plan.parts;
  // All the threads of a block take each turn, since they meet at barriers.
  for (int64_t first = blockIdx.x * per_block; first < items; first += gridDim.x * per_block) {
    const int64_t item = first + threadIdx.x / plan.lanes;
    const int64_t output = item / plan.parts;
    Value total = body.Identity();
    if (item < items && plan.folded_parts > 0) {
      for (int j = lane; j < plan.folded_parts; j += plan.lanes) {
        total = body.Combine(total, partial[output * plan.folded_parts + j]);
      }
    } else if (item < items) {
      const int64_t length = body.Length(output);
#pragma unroll 2
      for (int64_t j = item % plan.parts * plan.lanes + lane; j < length;
           j += plan.parts * plan.lanes) {
        total = body.Combine(total, body.Load(output, j));
      }
    }
    // A slot is written once in a turn, when its lane drops out.
#pragma unroll 1
    for (int half = plan.lanes / 2; half > 0; half /= 2) {
      if (lane >= half && lane < 2 * half) *mine = total;
      __syncthreads();
      if (lane < half) total = body.Combine(total, mine[half]);
    }
    __syncthreads();
    if (lane != 0 || item >= items) continue;
    if (plan.parts > 1) {
      partial[item] = total;
    } else {
      body.Store(output, total);
    }
  }
}

template <class Body>
void Launch(Device& device, const void* erased, int64_t count, [[maybe_unused]] int64_t length) {
  const Body& body = *static_cast<const Body*>(erased);
  cudaStream_t stream = StreamOf(device);
  if constexpr (ReduceBody<Body>) {
    using Value = typename Body::Value;
    Folding plan(count, length);
    const Temporary memory(device, plan.parts > 1 ? count * plan.parts * sizeof(Value) : 0);
    auto* partial = static_cast<Value*>(memory.data());
    FoldSegments<<<plan.blocks(), kBlockThreads, 0, stream>>>(body, plan, partial);
    if (plan.parts > 1) {
      plan.folded_parts = plan.parts;
      plan.parts = 1;
      FoldSegments<<<plan.blocks(), kBlockThreads, 0, stream>>>(body, plan, partial);
    }
  } else {
    RunItems<<<BlocksFor(count), kBlockThreads, 0, stream>>>(body, count);
  }
  CheckLaunch(typeid(Body).name());
}

struct BodyList {
  template <class... Body>
  void Add() const {
    (RegisterLauncher("cuda", typeid(Body).name(), &Launch<Body>), ...);
  }
  template <template <class...> class Body, class... T>
  void Add() const {
    Add<Body<T>...>();
  }
};

}  // namespace oarlock::cuda

// Once in a .cu file, followed by the body of a function whose parameter is a BodyList.
#define OARLOCK_CUDA_BODIES(list)                                                          \
  static void OarlockListBodies(const ::oarlock::cuda::BodyList&);                         \
  [[maybe_unused]] static const bool kOarlockBodiesListed = (OarlockListBodies({}), true); \
  static void OarlockListBodies(const ::oarlock::cuda::BodyList&(list))
