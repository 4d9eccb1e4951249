// The CUDA back end. Nothing here calls the driver until a device is opened.
#include "framework/device/device.h"

#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <unordered_map>

#include "framework/device/dnn.h"
#include "kernels/cuda/blas.h"
#include "kernels/cuda/runtime.h"
#include "kernels/cuda/scan_sort.h"
#include "kernels/cudnn/dnn.h"

namespace oarlock::cuda {
namespace {

constexpr bool kHasCudnn = OARLOCK_HAS_CUDNN;

// The process may be ending, with the runtime gone, so an error in freeing is dropped.
void Ignore(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
}

class PinnedAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes) override {
    void* data = nullptr;
    Check(cudaHostAlloc(&data, std::max<size_t>(bytes, 1), cudaHostAllocPortable),
          "allocating pinned memory");
    return data;
  }
  void Free(void* data, size_t) noexcept override { Ignore(cudaFreeHost(data)); }
};

// A ring of pinned memory, through which uploads go without waiting for the stream.
class Staging {
 public:
  void Upload(Allocator& pinned, cudaStream_t stream, char* to, const char* host, size_t bytes) {
    while (bytes > 0) {
      if (used_ >= kSegmentBytes) NextSegment(pinned, stream);
      const size_t piece = std::min(bytes, kSegmentBytes - used_);
      void* staged = memcpy(segments_[current_].data + used_, host, piece);
      Check(cudaMemcpyAsync(to, staged, piece, cudaMemcpyHostToDevice, stream), "an upload");
      used_ += (piece + 63) / 64 * 64;
      to += piece;
      host += piece;
      bytes -= piece;
    }
  }

 private:
  static constexpr size_t kSegmentBytes = size_t{4} << 20;

  struct Segment {
    char* data = nullptr;
    cudaEvent_t sent = nullptr;
  };

  void NextSegment(Allocator& pinned, cudaStream_t stream) {
    if (segments_[current_].sent != nullptr)
      Check(cudaEventRecord(segments_[current_].sent, stream), "an upload");
    const size_t next = (current_ + 1) % segments_.size();
    Segment& segment = segments_[next];
    if (segment.data == nullptr) segment.data = static_cast<char*>(pinned.Allocate(kSegmentBytes));
    if (segment.sent == nullptr)
      Check(cudaEventCreateWithFlags(&segment.sent, cudaEventDisableTiming), "an upload");
    // An event that was never recorded counts as done.
    Check(cudaEventSynchronize(segment.sent), "an upload");
    current_ = next;
    used_ = 0;
  }

  std::array<Segment, 4> segments_;
  size_t current_ = 0;
  size_t used_ = kSegmentBytes;
};

// One pool for each GPU. It keeps what is freed, so a steady job asks the driver for nothing.
cudaMemPool_t PoolOf(int ordinal) {
  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  const std::scoped_lock lock(mutex);
  cudaMemPool_t& pool = pools[ordinal];
  if (pool != nullptr) return pool;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = ordinal;
  Check(cudaMemPoolCreate(&pool, &properties), "making a memory pool");
  uint64_t keep = UINT64_MAX;
  Check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep),
        "making a memory pool");
  return pool;
}

// It is never destroyed (LeaseDevice). The libraries start on first use, since each takes a while.
class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : ordinal_(ordinal) {
    Check(cudaSetDevice(ordinal), "opening the GPU");
    Check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "making a stream");
    pool_ = PoolOf(ordinal);
  }

  std::string name() const override { return Cat("cuda:", ordinal_); }
  int ordinal() const override { return ordinal_; }
  Allocator& pinned() override { return pinned_; }
  void* native_stream() override { return Stream(); }

  Dnn* dnn() override {
    Stream();
    if constexpr (kHasCudnn) {
      if (!dnn_) dnn_ = cudnn::Open(*this);
    }
    return dnn_.get();
  }

  void* Allocate(size_t bytes) override {
    void* data = nullptr;
    const cudaError_t status =
        cudaMallocFromPoolAsync(&data, std::max<size_t>(bytes, 1), pool_, Stream());
    if (status == cudaErrorMemoryAllocation) {
      Ignore(status);
      Fail("cannot allocate ", bytes, " bytes: ", name(), " is out of memory");
    }
    Check(status, "allocating memory");
    return data;
  }

  void Free(void* data, size_t) noexcept override {
    Ignore(cudaSetDevice(ordinal_));
    Ignore(cudaFreeAsync(data, stream_));
  }

  void Upload(void* to, const void* host, size_t bytes) override {
    staging_.Upload(pinned_, Stream(), static_cast<char*>(to), static_cast<const char*>(host),
                    bytes);
  }
  void UploadPinned(void* to, const void* host, size_t bytes) override {
    Check(cudaMemcpyAsync(to, host, bytes, cudaMemcpyHostToDevice, Stream()), "an upload");
  }
  void Download(void* host, const void* from, size_t bytes) override {
    Check(cudaMemcpyAsync(host, from, bytes, cudaMemcpyDeviceToHost, Stream()), "a download");
  }
  void Copy(void* to, const void* from, size_t bytes) override {
    if (to != from) Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, Stream()), "a copy");
  }
  void Zero(void* to, size_t bytes) override {
    Check(cudaMemsetAsync(to, 0, bytes, Stream()), "a fill");
  }
  void Wait() override { Check(cudaStreamSynchronize(Stream()), "work that was queued earlier"); }

  void Launch(const BodyType& type, const void* body, int64_t count, int64_t length) override {
    Launcher& launcher = launchers_[&type];
    if (launcher == nullptr) launcher = FindLauncher("cuda", type);
    Require(launcher != nullptr, "no OARLOCK_CUDA_BODIES list has the body ", type.name);
    launcher(*this, body, count, length);
  }

  void ExclusiveScan(int64_t* values, int64_t count) override {
    cuda::ExclusiveScan(*this, values, count);
  }
  void SortPairs(int64_t* keys, int64_t* values, int64_t count) override {
    cuda::SortPairs(*this, keys, values, count);
  }

  void Gemm(const GemmArgs& args) override {
    if (!blas_) blas_ = std::make_unique<Blas>(*this);
    blas_->Gemm(args);
  }

 private:
  // The runtime keeps a current GPU for each thread, and a stream may pass from thread to thread.
  cudaStream_t Stream() const {
    Check(cudaSetDevice(ordinal_), "choosing the GPU");
    return stream_;
  }

  int ordinal_;
  cudaStream_t stream_ = nullptr;
  cudaMemPool_t pool_ = nullptr;
  PinnedAllocator pinned_;
  Staging staging_;
  std::unordered_map<const BodyType*, Launcher> launchers_;
  std::unique_ptr<Blas> blas_;
  std::unique_ptr<Dnn> dnn_;
};

class CudaBackend final : public Backend {
 public:
  bool has_dnn() const override { return kHasCudnn; }

  std::string Declines(const std::string&, const std::string& library,
                       const std::string&) const override {
    const std::scoped_lock lock(mutex_);
    const auto [entry, added] = reasons_.try_emplace(library);
    if (!added) return entry->second;
    const std::vector<std::string> missing = MissingLaunchers("cuda", library);
    if (!missing.empty()) entry->second = Cat("no OARLOCK_CUDA_BODIES list has ", Join(missing));
    return entry->second;
  }

  std::unique_ptr<Device> Open(const std::string& variant) const override {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    Ignore(status);
    Require(status != cudaErrorInsufficientDriver && status != cudaErrorStubLibrary,
            "there is no GPU to use: this machine has no NVIDIA driver for CUDA ",
            CUDART_VERSION / 1000);
    Require(status != cudaErrorNoDevice, "there is no GPU to use: the NVIDIA driver sees none");
    Check(status, "looking for a GPU");
    const int ordinal = variant.empty() ? 0 : std::stoi(variant);
    Require(ordinal < count, "there is no GPU ", ordinal, ": this machine has ", count,
            ", counted from 0");
    return std::make_unique<CudaDevice>(ordinal);
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::string> reasons_;  // by library
};

[[maybe_unused]] const bool kRegistered =
    (RegisterBackend("cuda", std::make_unique<CudaBackend>()), true);

}  // namespace
}  // namespace oarlock::cuda
