// The interface of an accelerator. CUDA and the simulated device both implement it, and so can a
// plug-in. A Device is one stream of work: calls queue up in order and may return before they have
// run. One thread uses it at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "framework/base/dtype.h"
#include "framework/device/body.h"
#include "framework/device/place.h"

namespace oarlock {

class Buffer;
class Dnn;

// A row-major matrix, or a batch of them. `stride` is between rows as stored, before transposing.
struct MatrixRef {
  const void* data = nullptr;
  int64_t stride = 0;
  bool transposed = false;
  int64_t batch_stride = 0;
  const Buffer* owner = nullptr;  // set for weights, so that a packed copy can be kept
};

// C[m, n] = alpha * A[m, k] * B[k, n], added to C if `accumulate`, for each matrix of a batch.
struct GemmArgs {
  DataType dtype = DataType::kFloat32;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  MatrixRef a;
  MatrixRef b;
  void* c = nullptr;
  int64_t c_stride = 0;
  int64_t c_batch_stride = 0;
  int64_t batch = 1;
  double alpha = 1;
  bool accumulate = false;
};

// Allocate and Free take effect in the order of the stream.
class Device : public Allocator {
 public:
  // As given to --device.
  virtual std::string name() const = 0;
  virtual int ordinal() const = 0;
  virtual Allocator& pinned() = 0;
  // The cudaStream_t, for hand-written kernels; null where there is none.
  virtual void* native_stream() { return nullptr; }
  virtual Dnn* dnn() { return nullptr; }

  // `host` may be reused as soon as this returns.
  virtual void Upload(void* to, const void* host, size_t bytes) = 0;
  // From memory of pinned(), which must stay as it is until Wait. That saves a copy on the host.
  virtual void UploadPinned(void* to, const void* host, size_t bytes) { Upload(to, host, bytes); }
  // `host` is filled only after Wait.
  virtual void Download(void* host, const void* from, size_t bytes) = 0;
  virtual void Copy(void* to, const void* from, size_t bytes) = 0;
  virtual void Zero(void* to, size_t bytes) = 0;
  virtual void Wait() = 0;

  virtual void Launch(const BodyType& type, const void* body, int64_t count, int64_t length) = 0;
  // Replaces each value by the sum of those before it.
  virtual void ExclusiveScan(int64_t* values, int64_t count) = 0;
  // Stable, by ascending key.
  virtual void SortPairs(int64_t* keys, int64_t* values, int64_t count) = 0;
  // float32 or float64, with no size 0.
  virtual void Gemm(const GemmArgs& args) = 0;
};

// A kind of device. It can say what it would run without any hardware.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual bool has_dnn() const = 0;
  // Why the kernel of `op_type`, which `library` brought, cannot run here; empty if it can.
  // `variant` is what follows the colon in --device.
  virtual std::string Declines(const std::string& op_type, const std::string& library,
                               const std::string& variant) const = 0;
  virtual std::unique_ptr<Device> Open(const std::string& variant) const = 0;
};

void RegisterBackend(const std::string& name, std::unique_ptr<Backend> backend);

// What --device names: "cpu", or BACKEND[:VARIANT].
struct DeviceName {
  std::string backend = "cpu";
  std::string variant;

  static DeviceName Parse(const std::string& text);
  bool is_cpu() const { return backend == "cpu"; }
};

// Loads the module liboarlock_BACKEND.so, beside this library, if the back end is not yet known.
const Backend& FindBackend(const std::string& name);

// A stream of the named device, from a pool to which it returns; null for the CPU. Streams are
// never destroyed, so memory may outlive its lease.
std::shared_ptr<Device> LeaseDevice(const DeviceName& name);

}  // namespace oarlock
