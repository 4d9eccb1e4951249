// A block of memory that only grows. Tensors that share a Buffer see each other's writes, and
// follow it when it moves.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/function_ref.h"
#include "framework/device/place.h"

namespace oarlock {

class Buffer {
 public:
  explicit Buffer(Place place = {}) : place_(place) {}
  // Memory owned elsewhere; `release` runs when the buffer lets go of it.
  Buffer(Place place, void* data, size_t bytes, std::function<void()> release);
  ~Buffer() { Release(); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  Place place() const { return place_; }
  size_t capacity() const { return capacity_; }
  const std::byte* data() const { return data_; }
  std::byte* mutable_data() {
    changed_.store(true, std::memory_order_relaxed);
    return data_;
  }

  // The contents are lost if it has to grow.
  void Reserve(size_t bytes) {
    if (bytes > capacity_) [[unlikely]] {
      Grow(bytes);
    }
  }

  // A copy of the contents in another arrangement, such as packed weights, named by `key`. `make`
  // fills it on first use, and again only after the buffer was written. Safe from many threads.
  std::shared_ptr<const Buffer> Derived(std::string_view key,
                                        FunctionRef<void(Buffer&)> make) const;

 private:
  struct Copy {
    std::string key;
    std::shared_ptr<Buffer> buffer;
    bool current = false;
  };

  void Grow(size_t bytes);
  void Release() noexcept;

  std::byte* data_ = nullptr;
  size_t capacity_ = 0;
  mutable std::atomic<bool> changed_ = false;
  Place place_;
  std::function<void()> release_;
  mutable std::mutex mutex_;
  mutable std::vector<Copy> copies_;
};

// Temporary memory, handed out in order and taken back all at once.
class Arena {
 public:
  explicit Arena(Place place) : place_(place) {}

  void* Take(size_t bytes);
  void Reset() {
    used_ = 0;
    if (!outgrown_.empty()) [[unlikely]] {
      Consolidate();
    }
  }

 private:
  void Consolidate();

  Place place_;
  std::unique_ptr<Buffer> block_;
  size_t used_ = 0;
  std::vector<std::unique_ptr<Buffer>> outgrown_;  // still in use until the next Reset
};

}  // namespace oarlock
