#include "kernels/cuda/blas.h"

#include <algorithm>
#include <bit>

namespace oarlock::cuda {
namespace {

constexpr uint64_t kWorkspaceBytes = uint64_t{32} << 20;  // what NVIDIA advises for Hopper
constexpr int64_t kLargestBatch = 65535;                  // a grid's limit

void Check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    Fail("cuBLASLt failed in a matrix product: ", cublasLtGetStatusString(status));
}

MatrixRef ResultOf(const GemmArgs& args) {
  return {args.c, args.c_stride, false, args.c_batch_stride};
}

// In bytes, up to 16, of every row of every matrix of the batch.
uint32_t AlignmentOf(const MatrixRef& matrix, const GemmArgs& args) {
  const uint64_t steps =
      (matrix.stride | (args.batch > 1 ? matrix.batch_stride : 0)) * SizeOf(args.dtype);
  return 1U << std::countr_zero(reinterpret_cast<uintptr_t>(matrix.data) | steps | 16U);
}

}  // namespace

// The workspace comes first: allocating it makes the stream's GPU current.
Blas::Blas(Device& device) : device_(device), workspace_(device, kWorkspaceBytes) {
  Check(cublasLtCreate(handle_.address()));
}

Blas::Product Blas::Prepare(const GemmArgs& args) const {
  const bool single = args.dtype == DataType::kFloat32;
  const cudaDataType_t type = single ? CUDA_R_32F : CUDA_R_64F;
  Product product;
  // TF32 is used only if CUBLAS_COMPUTE_32F_FAST_TF32 is asked for.
  Check(cublasLtMatmulDescCreate(product.operation.address(),
                                 single ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F, type));
  const auto transpose = [&](cublasLtMatmulDescAttributes_t attribute, const MatrixRef& matrix) {
    const int32_t operation = matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    Check(cublasLtMatmulDescSetAttribute(product.operation, attribute, &operation,
                                         sizeof(operation)));
  };
  transpose(CUBLASLT_MATMUL_DESC_TRANSA, args.b);
  transpose(CUBLASLT_MATMUL_DESC_TRANSB, args.a);

  Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference;
  Check(cublasLtMatmulPreferenceCreate(preference.address()));
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    Check(cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof(value)));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, AlignmentOf(args.b, args));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, AlignmentOf(args.a, args));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, AlignmentOf(ResultOf(args), args));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, AlignmentOf(ResultOf(args), args));

  const auto lay_out = [&](cublasLtMatrixLayout_t* layout, const MatrixRef& matrix, int64_t rows,
                           int64_t columns) {
    if (matrix.transposed) std::swap(rows, columns);
    // The stride of a lone row means nothing, but is checked all the same.
    Check(cublasLtMatrixLayoutCreate(layout, type, columns, rows,
                                     rows == 1 ? std::max(columns, matrix.stride) : matrix.stride));
    if (args.batch == 1) return;
    const auto batch = static_cast<int32_t>(args.batch);
    Check(cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                           sizeof(batch)));
    Check(cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                           &matrix.batch_stride, sizeof(matrix.batch_stride)));
  };
  lay_out(product.a.address(), args.a, args.m, args.k);
  lay_out(product.b.address(), args.b, args.k, args.n);
  lay_out(product.c.address(), ResultOf(args), args.m, args.n);

  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  Check(cublasLtMatmulAlgoGetHeuristic(handle_, product.operation, product.b, product.a, product.c,
                                       product.c, preference, 1, &best, &found));
  Require(found > 0, "cuBLASLt has no algorithm for a product of [", args.m, ", ", args.k,
          "] and [", args.k, ", ", args.n, ']');
  product.algorithm = best.algo;
  return product;
}

void Blas::Run(const GemmArgs& args) {
  cudaStream_t stream = StreamOf(device_);
  const ShapeKey key(args.dtype, args.m, args.n, args.k, args.batch, args.a.stride,
                     args.a.transposed, args.a.batch_stride, args.b.stride, args.b.transposed,
                     args.b.batch_stride, args.c_stride, args.c_batch_stride,
                     AlignmentOf(args.a, args), AlignmentOf(args.b, args),
                     AlignmentOf(ResultOf(args), args));
  const auto product = products_.Get(key, [&] { return Prepare(args); });
  const auto run = [&](auto alpha) {
    const decltype(alpha) beta = args.accumulate ? 1 : 0;
    Check(cublasLtMatmul(handle_, product->operation, &alpha, args.b.data, product->b, args.a.data,
                         product->a, &beta, args.c, product->c, args.c, product->c,
                         &product->algorithm, workspace_.data(), kWorkspaceBytes, stream));
  };
  args.dtype == DataType::kFloat32 ? run(static_cast<float>(args.alpha)) : run(args.alpha);
}

void Blas::Gemm(const GemmArgs& args) {
  for (int64_t first = 0; first < args.batch; first += kLargestBatch) {
    const int64_t skip = first * SizeOf(args.dtype);
    GemmArgs part = args;
    part.batch = std::min(kLargestBatch, args.batch - first);
    part.a.data = static_cast<const char*>(args.a.data) + skip * args.a.batch_stride;
    part.b.data = static_cast<const char*>(args.b.data) + skip * args.b.batch_stride;
    part.c = static_cast<char*>(args.c) + skip * args.c_batch_stride;
    Run(part);
  }
}

}  // namespace oarlock::cuda
