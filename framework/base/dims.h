// A tensor's sizes, stored inline. During the static check a size may be kUnknown, and the
// arithmetic here carries that along. Also serves as a short list of integers (axes, strides).
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "framework/base/error.h"
#include "framework/base/portable.h"

namespace oarlock {

inline constexpr int64_t kUnknown = -1;
inline constexpr int kMaxRank = 9;

inline int64_t DimAdd(int64_t a, int64_t b) {
  int64_t sum = kUnknown;
  if (a >= 0 && b >= 0) Require(!__builtin_add_overflow(a, b, &sum), "a size exceeds 2^63");
  return sum;
}

inline int64_t DimMul(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = kUnknown;
  if (a > 0 && b > 0) Require(!__builtin_mul_overflow(a, b, &product), "a size exceeds 2^63");
  return product;
}

// False only on a known contradiction.
inline bool Agree(int64_t a, int64_t b) { return a == b || a < 0 || b < 0; }

// Of two sizes that agree, the one that says more.
inline int64_t Known(int64_t a, int64_t b) { return a < 0 ? b : a; }

class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> sizes) : Dims(std::span(sizes.begin(), sizes.size())) {}
  explicit Dims(std::span<const int64_t> sizes) {
    for (int64_t size : sizes) push_back(size);
  }
  static Dims Filled(int64_t rank, int64_t value) {
    Dims dims;
    for (int64_t i = 0; i < rank; ++i) dims.push_back(value);
    return dims;
  }

  OARLOCK_HD int rank() const { return static_cast<int>(rank_); }
  OARLOCK_HD bool empty() const { return rank_ == 0; }
  OARLOCK_HD int64_t operator[](int64_t axis) const { return sizes_[axis]; }
  OARLOCK_HD int64_t& operator[](int64_t axis) { return sizes_[axis]; }
  int64_t back() const { return sizes_[rank_ - 1]; }
  int64_t& back() { return sizes_[rank_ - 1]; }
  const int64_t* begin() const { return sizes_; }
  const int64_t* end() const { return sizes_ + rank_; }
  int64_t* begin() { return sizes_; }
  int64_t* end() { return sizes_ + rank_; }

  void push_back(int64_t size) {
    Require(rank_ < kMaxRank, "a rank above ", kMaxRank, " is not supported");
    sizes_[rank_++] = size;
  }
  void Insert(int axis, int64_t size) {
    push_back(size);
    std::rotate(begin() + axis, end() - 1, end());
  }
  void Erase(int axis) {
    std::copy(begin() + axis + 1, end(), begin() + axis);
    sizes_[--rank_] = 0;
  }
  Dims With(int axis, int64_t size) const {
    Dims changed = *this;
    changed[axis] = size;
    return changed;
  }
  // Axes [first, last).
  Dims Slice(int first, int last) const { return Dims(std::span(begin() + first, begin() + last)); }
  Dims Concat(const Dims& tail) const {
    Dims joined = *this;
    for (int64_t size : tail) joined.push_back(size);
    return joined;
  }

  // The product over axes [first, last).
  int64_t Product(int first, int last) const {
    int64_t product = 1;
    for (int axis = first; axis < last; ++axis) product = DimMul(product, sizes_[axis]);
    return product;
  }
  int64_t numel() const { return Product(0, rank()); }
  // Elements in one slice along axis 0.
  int64_t width() const { return Product(1, rank()); }
  bool known() const {
    return std::all_of(begin(), end(), [](int64_t size) { return size >= 0; });
  }

  // Row-major strides, in elements.
  Dims Strides() const {
    Dims strides = *this;
    int64_t stride = 1;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      strides[axis] = stride;
      stride *= sizes_[axis];
    }
    return strides;
  }

  // `axis` counted from the front, where a negative one counts from the back.
  int Axis(int64_t axis) const {
    const int64_t limit = std::max<int64_t>(rank_, 1);
    Require(axis >= -limit && axis < limit, "axis ", axis, " is out of range for rank ", rank_);
    return static_cast<int>(axis < 0 ? axis + limit : axis);
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.rank_ != b.rank_) return false;
    for (int axis = 0; axis < a.rank_; ++axis) {
      if (a[axis] != b[axis]) return false;
    }
    return true;
  }

 private:
  int64_t sizes_[kMaxRank] = {};
  int64_t rank_ = 0;
};

inline bool Agree(const Dims& a, const Dims& b) {
  return a.rank() == b.rank() && std::equal(a.begin(), a.end(), b.begin(),
                                            [](int64_t x, int64_t y) { return Agree(x, y); });
}

// A tensor seen as [outer, size, inner] around one axis. A scalar has size 1.
struct AxisView {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
};

inline AxisView Around(const Dims& dims, int64_t axis) {
  const int at = dims.Axis(axis);
  if (dims.empty()) return {};
  return {dims.Product(0, at), dims[at], dims.Product(at + 1, dims.rank())};
}

}  // namespace oarlock
