#include "kernels/cudnn/dnn.h"

#include <cudnn.h>

#include <array>
#include <span>

#include "kernels/cuda/runtime.h"
#include "kernels/nn/shape_cache.h"

namespace oarlock::cudnn {
namespace {

using cuda::Owned;
using TensorDesc = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

constexpr float kOne = 1;
constexpr float kZero = 0;
constexpr size_t kLargestWorkspace = size_t{1} << 30;

void Check(cudnnStatus_t status, const char* what = "describing its arguments") {
  if (status == CUDNN_STATUS_SUCCESS) return;
  Fail("cuDNN failed in ", what, " (", cudnnGetErrorString(status),
       "); try --disable_library cudnn");
}

int Narrow(int64_t size) { return static_cast<int>(size); }

TensorDesc Describe(const Images& s) {
  TensorDesc desc;
  Check(cudnnCreateTensorDescriptor(desc.address()));
  Check(cudnnSetTensor4dDescriptor(desc, s.channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
                                   CUDNN_DATA_FLOAT, Narrow(s.n), Narrow(s.c), Narrow(s.h),
                                   Narrow(s.w)));
  return desc;
}

TensorDesc Describe(const AxisView& s) { return Describe(Images{s.outer, s.size, s.inner, 1}); }
TensorDesc DescribeChannels(const Images& s) { return Describe(Images{1, s.c, 1, 1}); }

auto Describe(const PoolShape& s) {
  const cudnnPoolingMode_t average = s.exclusive ? CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING
                                                 : CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING;
  Owned<cudnnPoolingDescriptor_t, cudnnDestroyPoolingDescriptor> desc;
  Check(cudnnCreatePoolingDescriptor(desc.address()));
  Check(cudnnSetPooling2dDescriptor(desc, s.max ? CUDNN_POOLING_MAX_DETERMINISTIC : average,
                                    CUDNN_PROPAGATE_NAN, Narrow(s.y.size), Narrow(s.x.size),
                                    Narrow(s.y.before), Narrow(s.x.before), Narrow(s.y.stride),
                                    Narrow(s.x.stride)));
  return desc;
}

// One of the three passes of a convolution.
struct ConvPlan {
  explicit ConvPlan(const ConvShape& s) : in(Describe(s.in)), out(Describe(s.out)) {
    Check(cudnnCreateFilterDescriptor(filter.address()));
    Check(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, Narrow(s.out.c),
                                     Narrow(s.in.c / s.groups), Narrow(s.y.size),
                                     Narrow(s.x.size)));
    Check(cudnnCreateConvolutionDescriptor(conv.address()));
    Check(cudnnSetConvolution2dDescriptor(
        conv, Narrow(s.y.before), Narrow(s.x.before), Narrow(s.y.stride), Narrow(s.x.stride),
        Narrow(s.y.dilation), Narrow(s.x.dilation), CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    Check(cudnnSetConvolutionGroupCount(conv, Narrow(s.groups)));
    Check(cudnnSetConvolutionMathType(conv, CUDNN_FMA_MATH));  // the default allows TF32
  }

  // Takes the first deterministic algorithm in cuDNN's ranking, which no timing enters. `fallback`
  // is one that its manual lists as deterministic. The two functions take the descriptors in one
  // order.
  template <class Ranked, class Algorithm, class... Descs>
  void Choose(cudnnHandle_t handle, auto rank, auto measure, Algorithm fallback,
              const Descs&... descs) {
    std::array<Ranked, 32> ranking{};
    int count = 0;
    Check(rank(handle, descs..., static_cast<int>(ranking.size()), &count, ranking.data()),
          "ranking convolutions");
    for (const Ranked& entry : std::span(ranking).first(count)) {
      if (entry.status != CUDNN_STATUS_SUCCESS || entry.determinism != CUDNN_DETERMINISTIC)
        continue;
      algorithm = entry.algo;
      if (measure(handle, descs..., entry.algo, &workspace) == CUDNN_STATUS_SUCCESS &&
          workspace <= kLargestWorkspace)
        return;
    }
    algorithm = fallback;
    Check(measure(handle, descs..., fallback, &workspace), "choosing a deterministic convolution");
  }

  TensorDesc in, out;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> filter;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> conv;
  int algorithm = 0;
  size_t workspace = 0;
};

class Cudnn final : public Dnn {
 public:
  explicit Cudnn(Device& device) : device_(device) {
    cudaStream_t stream = cuda::StreamOf(device);
    Check(cudnnCreate(handle_.address()), "starting");
    Check(cudnnSetStream(handle_, stream), "starting");
  }

  void Conv(const ConvShape& s, const float* x, Weights filter, float* y) override {
    const auto plan = plans_.Get(ShapeKey(kForward, s), [&] {
      ConvPlan p(s);
      p.Choose<cudnnConvolutionFwdAlgoPerf_t>(
          handle_, cudnnGetConvolutionForwardAlgorithm_v7, cudnnGetConvolutionForwardWorkspaceSize,
          CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, p.in, p.filter, p.conv, p.out);
      return p;
    });
    const cuda::Temporary workspace(device_, plan->workspace);
    Check(
        cudnnConvolutionForward(handle_, &kOne, plan->in, x, plan->filter, filter.data, plan->conv,
                                static_cast<cudnnConvolutionFwdAlgo_t>(plan->algorithm),
                                workspace.data(), plan->workspace, &kZero, plan->out, y),
        "a convolution");
  }

  void ConvDataGrad(const ConvShape& s, Weights filter, const float* dy, float* dx) override {
    const auto plan = plans_.Get(ShapeKey(kDataGrad, s), [&] {
      ConvPlan p(s);
      p.Choose<cudnnConvolutionBwdDataAlgoPerf_t>(
          handle_, cudnnGetConvolutionBackwardDataAlgorithm_v7,
          cudnnGetConvolutionBackwardDataWorkspaceSize, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, p.filter,
          p.out, p.conv, p.in);
      return p;
    });
    const cuda::Temporary workspace(device_, plan->workspace);
    Check(cudnnConvolutionBackwardData(handle_, &kOne, plan->filter, filter.data, plan->out, dy,
                                       plan->conv,
                                       static_cast<cudnnConvolutionBwdDataAlgo_t>(plan->algorithm),
                                       workspace.data(), plan->workspace, &kZero, plan->in, dx),
          "a convolution's data gradient");
  }

  void ConvFilterGrad(const ConvShape& s, const float* x, const float* dy,
                      float* dfilter) override {
    const auto plan = plans_.Get(ShapeKey(kFilterGrad, s), [&] {
      ConvPlan p(s);
      p.Choose<cudnnConvolutionBwdFilterAlgoPerf_t>(
          handle_, cudnnGetConvolutionBackwardFilterAlgorithm_v7,
          cudnnGetConvolutionBackwardFilterWorkspaceSize, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, p.in,
          p.out, p.conv, p.filter);
      return p;
    });
    const cuda::Temporary workspace(device_, plan->workspace);
    Check(cudnnConvolutionBackwardFilter(
              handle_, &kOne, plan->in, x, plan->out, dy, plan->conv,
              static_cast<cudnnConvolutionBwdFilterAlgo_t>(plan->algorithm), workspace.data(),
              plan->workspace, &kZero, plan->filter, dfilter),
          "a convolution's filter gradient");
  }

  void Pool(const PoolShape& s, const float* x, float* y) override {
    Check(cudnnPoolingForward(handle_, Describe(s), &kOne, Describe(s.in), x, &kZero,
                              Describe(s.out), y),
          "pooling");
  }

  void PoolGrad(const PoolShape& s, const float* x, const float* y, const float* dy,
                float* dx) override {
    const TensorDesc in = Describe(s.in);
    const TensorDesc out = Describe(s.out);
    Check(cudnnPoolingBackward(handle_, Describe(s), &kOne, out, y, out, dy, in, x, &kZero, in, dx),
          "pooling's gradient");
  }

  void Softmax(AxisView s, const float* x, float* y) override {
    const TensorDesc desc = Describe(s);
    Check(cudnnSoftmaxForward(handle_, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL, &kOne,
                              desc, x, &kZero, desc, y),
          "a softmax");
  }

  void SoftmaxGrad(AxisView s, const float* y, const float* dy, float* dx) override {
    const TensorDesc desc = Describe(s);
    Check(cudnnSoftmaxBackward(handle_, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL, &kOne,
                               desc, y, desc, dy, &kZero, desc, dx),
          "a softmax's gradient");
  }

  void Normalize(const NormArgs<float>& args, const float* mean, const float* variance,
                 float* y) override {
    const TensorDesc desc = Describe(args.shape);
    Check(cudnnBatchNormalizationForwardInference(
              handle_, CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, desc, args.x, desc, y,
              DescribeChannels(args.shape), args.scale, args.bias, mean, variance, args.epsilon),
          "batch norm");
  }

  // cuDNN is not given the running averages: its variance there is unbiased, and Paddle's CPU
  // kernel's is not.
  void NormalizeBatch(const NormArgs<float>& args, float* mean, float* inverse_deviation,
                      float* y) override {
    const TensorDesc desc = Describe(args.shape);
    Check(cudnnBatchNormalizationForwardTraining(
              handle_, CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, desc, args.x, desc, y,
              DescribeChannels(args.shape), args.scale, args.bias, 0, nullptr, nullptr,
              args.epsilon, mean, inverse_deviation),
          "batch norm");
  }

  void NormalizeBatchGrad(const NormArgs<float>& args, const float* mean,
                          const float* inverse_deviation, const float* dy, float* dx, float* dscale,
                          float* dbias) override {
    const TensorDesc desc = Describe(args.shape);
    Check(cudnnBatchNormalizationBackward(handle_, CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, &kOne,
                                          &kZero, desc, args.x, desc, dy, desc, dx,
                                          DescribeChannels(args.shape), args.scale, dscale, dbias,
                                          args.epsilon, mean, inverse_deviation),
          "batch norm's gradient");
  }

 private:
  enum Pass : uint8_t { kForward, kDataGrad, kFilterGrad };

  Device& device_;
  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  ShapeCache<ConvPlan> plans_{1024};
};

}  // namespace

std::unique_ptr<Dnn> Open(Device& device) { return std::make_unique<Cudnn>(device); }

}  // namespace oarlock::cudnn
