#include "framework/device/context.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "framework/base/dims.h"
#include "framework/base/error.h"

namespace oarlock {

std::string ToString(Library library) {
  constexpr const char* kNames[] = {"cudnn", "cuda", "onednn", "cpu"};
  return kNames[static_cast<int>(library)];
}

Library ParseLibrary(const std::string& name) {
  for (Library library : kLibraries) {
    if (name == ToString(library)) return library;
  }
  Fail(Quoted(name), " is not a kernel library; they are ", Join(kLibraries));
}

void Context::BeginRun(bool predicts) {
  predicts_ = predicts;
  if (mirrored_.empty()) return;
  mirrored_.clear();
  batch_memory_.Reset();
}

void Context::ExclusiveScan(int64_t* values, int64_t count) {
  if (count == 0) return;
  if (device_ != nullptr) return device_->ExclusiveScan(values, count);
  std::exclusive_scan(values, values + count, values, uint64_t{0}, std::plus<uint64_t>());
}

void Context::SortPairs(int64_t* keys, int64_t* values, int64_t count) {
  if (count == 0) return;
  if (device_ != nullptr) return device_->SortPairs(keys, values, count);
  struct Pair {
    int64_t key, value;
  };
  const std::span pairs(Scratch<Pair>(count), count);
  for (int64_t i = 0; i < count; ++i) pairs[i] = {keys[i], values[i]};
  std::ranges::stable_sort(pairs, {}, &Pair::key);
  for (int64_t i = 0; i < count; ++i) {
    keys[i] = pairs[i].key;
    values[i] = pairs[i].value;
  }
}

void Context::CopyBytes(void* to, const void* from, int64_t bytes) {
  if (bytes == 0 || to == from) return;
  if (device_ != nullptr) return device_->Copy(to, from, bytes);
  ParallelFor(bytes / 16 + 1, 1, [&](int64_t begin, int64_t end) {
    memcpy(static_cast<char*>(to) + begin * 16, static_cast<const char*>(from) + begin * 16,
           std::min(end * 16, bytes) - begin * 16);
  });
}

void Context::ZeroBytes(void* to, int64_t bytes) {
  if (bytes == 0) return;
  if (device_ != nullptr) return device_->Zero(to, bytes);
  ParallelFor(bytes / 16 + 1, 1, [&](int64_t begin, int64_t end) {
    memset(static_cast<char*>(to) + begin * 16, 0, std::min(end * 16, bytes) - begin * 16);
  });
}

void Context::UploadBytes(void* to, const void* host, int64_t bytes) {
  if (device_ == nullptr) return CopyBytes(to, host, bytes);
  if (bytes != 0) device_->Upload(to, host, bytes);
}

void Context::DownloadBytes(void* host, const void* from, int64_t bytes) {
  if (device_ == nullptr) return CopyBytes(host, from, bytes);
  if (bytes == 0) return;
  device_->Download(host, from, bytes);
  device_->Wait();
}

void* Context::ScratchBytes(int64_t count, int64_t size) {
  Require(count >= 0, "a kernel asked for ", count, " elements of scratch memory");
  return scratch_.Take(DimMul(count, size));
}

const int64_t* Context::Mirror(std::span<const int64_t> host,
                               const std::shared_ptr<const void>& owner) {
  if (device_ == nullptr) return host.data();
  Mirrored& entry = mirrored_[host.data()];
  if (entry.copy == nullptr) {
    void* copy = batch_memory_.Take(host.size_bytes());
    device_->Upload(copy, host.data(), host.size_bytes());
    entry = {static_cast<const int64_t*>(copy), owner};
  }
  return entry.copy;
}

}  // namespace oarlock
