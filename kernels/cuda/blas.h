// Matrix products on one stream, by cuBLASLt, in true float32 or float64.
#pragma once

#include <cublasLt.h>

#include "framework/device/device.h"
#include "kernels/cuda/runtime.h"
#include "kernels/nn/shape_cache.h"

namespace oarlock::cuda {

class Blas {
 public:
  explicit Blas(Device& device);

  void Gemm(const GemmArgs& args);

 private:
  // cuBLASLt's matrices are column-major, so it computes the transpose: B first, and then A.
  struct Product {
    Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation;
    Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy> b, a, c;
    cublasLtMatmulAlgo_t algorithm{};
  };

  Product Prepare(const GemmArgs& args) const;
  void Run(const GemmArgs& args);

  Device& device_;
  Temporary workspace_;
  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
  ShapeCache<Product> products_{1024};
};

}  // namespace oarlock::cuda
