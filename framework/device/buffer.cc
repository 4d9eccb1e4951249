#include "framework/device/buffer.h"

#include <algorithm>
#include <utility>

namespace oarlock {

Buffer::Buffer(Place place, void* data, size_t bytes, std::function<void()> release)
    : data_(static_cast<std::byte*>(data)),
      capacity_(bytes),
      place_(place),
      release_(std::move(release)) {}

void Buffer::Grow(size_t bytes) {
  // Ragged batches creep upwards; the slack keeps them from reallocating at each new record.
  if (capacity_ != 0) bytes += bytes / 8;
  Release();
  Allocator* allocator = &place_.allocator();
  data_ = static_cast<std::byte*>(allocator->Allocate(bytes));
  capacity_ = bytes;
  changed_ = true;
  release_ = [this, allocator] { allocator->Free(data_, capacity_); };
}

void Buffer::Release() noexcept {
  if (release_) std::exchange(release_, nullptr)();
  data_ = nullptr;
  capacity_ = 0;
}

std::shared_ptr<const Buffer> Buffer::Derived(std::string_view key,
                                              FunctionRef<void(Buffer&)> make) const {
  constexpr size_t kMostCopies = 4;
  const std::scoped_lock lock(mutex_);
  if (changed_.exchange(false)) {
    for (Copy& copy : copies_) copy.current = false;
  }
  auto copy = std::ranges::find(copies_, key, &Copy::key);
  if (copy == copies_.end()) {
    if (copies_.size() == kMostCopies) copies_.erase(copies_.begin());
    copy = copies_.insert(copies_.end(), {std::string(key), std::make_shared<Buffer>(place_)});
  }
  if (!copy->current) {
    make(*copy->buffer);
    copy->current = true;
  }
  return copy->buffer;
}

void* Arena::Take(size_t bytes) {
  bytes = (bytes + 255) / 256 * 256;  // what cuBLAS and CUB ask of a workspace
  if (!block_ || used_ + bytes > block_->capacity()) {
    const size_t before = block_ ? block_->capacity() : 0;
    if (block_) outgrown_.push_back(std::move(block_));
    block_ = std::make_unique<Buffer>(place_);
    block_->Reserve(std::max(bytes, before));
    used_ = 0;
  }
  return block_->mutable_data() + std::exchange(used_, used_ + bytes);
}

void Arena::Consolidate() {
  size_t total = block_->capacity();
  for (const auto& block : outgrown_) total += block->capacity();
  outgrown_.clear();
  block_->Reserve(total);
}

}  // namespace oarlock
