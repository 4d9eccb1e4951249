// What a library prepared for the shapes that it met most recently. It is bounded, so inputs of
// ever new sizes cannot fill the memory.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "framework/device/dnn.h"

namespace oarlock {

// The numbers that tell one problem from another.
class ShapeKey {
 public:
  template <class... Parts>
  explicit ShapeKey(const Parts&... parts) {
    (Add(parts), ...);
  }
  auto operator<=>(const ShapeKey&) const = default;

 private:
  template <class... Parts>
  void Add(const Parts&... numbers) {
    ((numbers_.at(count_++) = static_cast<int64_t>(numbers)), ...);
  }
  void Add(float number) { Add(std::bit_cast<int32_t>(number)); }
  void Add(const Images& s) { Add(s.n, s.c, s.h, s.w, s.channels_last); }
  void Add(const Slide& s) { Add(s.size, s.stride, s.dilation, s.before, s.after); }
  void Add(const AxisView& s) { Add(s.outer, s.size, s.inner); }
  void Add(const ConvShape& s) { Add(s.in), Add(s.out), Add(s.y), Add(s.x), Add(s.groups); }
  void Add(const PoolShape& s) {
    Add(s.in), Add(s.out), Add(s.y), Add(s.x), Add(s.max, s.exclusive);
  }

  std::array<int64_t, 24> numbers_{};
  int count_ = 0;
};

// Safe from many threads.
template <class Value>
class ShapeCache {
 public:
  explicit ShapeCache(size_t capacity) : capacity_(capacity) {}

  // `make` runs unlocked, so a slow one holds up no other thread.
  template <class Make>
  std::shared_ptr<const Value> Get(const ShapeKey& key, const Make& make) {
    std::unique_lock lock(mutex_);
    if (const auto found = index_.find(key); found != index_.end()) {
      recent_.splice(recent_.begin(), recent_, found->second);
      return found->second->second;
    }
    lock.unlock();
    auto value = std::make_shared<const Value>(make());
    lock.lock();
    if (index_.contains(key)) return value;
    index_[key] = recent_.emplace(recent_.begin(), key, value);
    if (recent_.size() > capacity_) {
      index_.erase(recent_.back().first);
      recent_.pop_back();
    }
    return value;
  }

  size_t size() const {
    const std::scoped_lock lock(mutex_);
    return recent_.size();
  }

 private:
  using Entries = std::list<std::pair<ShapeKey, std::shared_ptr<const Value>>>;

  size_t capacity_;
  mutable std::mutex mutex_;
  Entries recent_;
  std::map<ShapeKey, typename Entries::iterator> index_;
};

}  // namespace oarlock
