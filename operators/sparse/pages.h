// Memory straight from the kernel: a block that grows without a copy, or a mapped file.
#pragma once

#include <cstddef>

#include "framework/base/files.h"

namespace oarlock {

class Pages {
 public:
  Pages() = default;
  // Read-only.
  explicit Pages(const Path& file);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  char* data() const { return data_; }
  size_t size() const { return size_; }
  // Keeps the contents, perhaps at another address. New bytes are zero, and take memory only once
  // they are touched.
  void Reserve(size_t bytes);

 private:
  char* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace oarlock
