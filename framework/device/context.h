// Where one step runs: the CPU or a device. Kernels are written against this class alone, so the
// same code serves both. Pointers are into the context's own place unless named `host`.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>

#include "framework/base/parallel.h"
#include "framework/device/body.h"
#include "framework/device/buffer.h"
#include "framework/device/device.h"

namespace oarlock {

// The kernel tiers, in order of priority.
enum class Library : uint8_t { kCudnn, kCuda, kOneDnn, kCpu };

inline constexpr Library kLibraries[] = {Library::kCudnn, Library::kCuda, Library::kOneDnn,
                                         Library::kCpu};

constexpr bool OnDevice(Library library) { return library <= Library::kCuda; }
std::string ToString(Library library);
Library ParseLibrary(const std::string& name);

// The type in which large float32 products take their factors. Sums and results stay float32.
enum class Precision : uint8_t { kFloat32, kBFloat16 };

class Context {
 public:
  explicit Context(Device* device = nullptr)
      : device_(device),
        library_(device != nullptr ? Library::kCuda : Library::kCpu),
        scratch_(place()),
        batch_memory_(place()) {}

  Device* device() const { return device_; }
  bool on_host() const { return device_ == nullptr; }
  Place place() const { return Place::Of(device_); }
  // The tier that the planner chose for this step.
  Library library() const { return library_; }

  // Whether weights are expected to stay as they are, so that packing them pays.
  bool predicts() const { return predicts_; }

  Precision precision() const { return precision_; }
  void set_precision(Precision precision) { precision_ = precision; }

  void BeginRun(bool predicts);
  void BeginStep(Library library) {
    library_ = library;
    scratch_.Reset();
  }

  // body(i) for each i in [0, count), in any order. `cost` is the work in one item (parallel.h).
  template <class Body>
  void ForEach(int64_t count, const Body& body, int64_t cost = 4) {
    Launch(count, cost, body);
  }

  // Folds a segment for each output (body.h). `length` is a typical segment's.
  template <ReduceBody Body>
  void Reduce(int64_t outputs, int64_t length, const Body& body) {
    Launch(outputs, length, body);
  }

  // Replaces each value by the sum of those before it.
  void ExclusiveScan(int64_t* values, int64_t count);
  // Stable, by ascending key.
  void SortPairs(int64_t* keys, int64_t* values, int64_t count);

  void CopyBytes(void* to, const void* from, int64_t bytes);
  void ZeroBytes(void* to, int64_t bytes);
  template <class T>
  void Copy(T* to, const T* from, int64_t count) {
    CopyBytes(to, from, count * int64_t{sizeof(T)});
  }
  template <class T>
  void Zero(T* to, int64_t count) {
    ZeroBytes(to, count * int64_t{sizeof(T)});
  }

  // Uninitialised memory that lasts until the step ends.
  template <class T>
  T* Scratch(int64_t count) {
    return static_cast<T*>(ScratchBytes(count, sizeof(T)));
  }

  // A copy of host values in scratch memory.
  template <class Values>
  auto* Upload(const Values& host) {
    auto* copy = Scratch<typename Values::value_type>(std::ssize(host));
    UploadBytes(copy, host.data(), std::ssize(host) * int64_t{sizeof(*copy)});
    return copy;
  }
  void UploadBytes(void* to, const void* host, int64_t bytes);

  // These wait for the device.
  void DownloadBytes(void* host, const void* from, int64_t bytes);
  template <class T>
  T Download(const T* from) {
    T value;
    DownloadBytes(&value, from, sizeof(T));
    return value;
  }

  // Immutable host values, such as LoD offsets, as kernels here can read them. They are uploaded
  // once a run; `owner` keeps them alive meanwhile.
  const int64_t* Mirror(std::span<const int64_t> host, const std::shared_ptr<const void>& owner);
  // Says that `copy`, which lasts to the end of the run, already mirrors `host`.
  void AddMirror(const int64_t* host, const int64_t* copy, std::shared_ptr<const void> owner) {
    mirrored_[host] = {copy, std::move(owner)};
  }

 private:
  template <class Body>
  void Launch(int64_t count, int64_t cost, Body body) {
    static_assert(std::is_trivially_copyable_v<Body>);
    if (device_ == nullptr) [[likely]] {
      ParallelFor(count, cost,
                  [&](int64_t begin, int64_t end) { RunOnHost<Body>(&body, begin, end); });
    } else if (count > 0) {
#if __has_builtin(__builtin_clear_padding)
      __builtin_clear_padding(&body);  // the simulated device looks for host addresses in it
#endif
      device_->Launch(*kBodyType<Body>, &body, count, cost);
    }
  }
  void* ScratchBytes(int64_t count, int64_t size);

  struct Mirrored {
    const int64_t* copy = nullptr;
    std::shared_ptr<const void> owner;
  };

  Device* device_;
  Library library_;
  bool predicts_ = false;
  Precision precision_ = Precision::kFloat32;
  Arena scratch_;
  Arena batch_memory_;
  std::unordered_map<const int64_t*, Mirrored> mirrored_;
};

}  // namespace oarlock
