// An element type, dims, a layout, a place, a LoD, and a window on a shared buffer.
//
// Copying a Tensor shares its memory. Describing one (Resize) and giving it memory (Allocate) are
// separate, so that the static check works on tensors that hold no data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "framework/base/dims.h"
#include "framework/base/dtype.h"
#include "framework/device/buffer.h"
#include "framework/tensor/lod.h"

namespace oarlock {

// kChannelsLast stores a tensor of dims [N, C, H, W] in the order N, H, W, C.
enum class Layout : uint8_t { kPlain, kChannelsLast };

std::string ToString(Layout layout);

// The step in elements along each axis.
inline Dims StridesOf(const Dims& dims, Layout layout) {
  if (layout == Layout::kPlain) return dims.Strides();
  return {dims.width(), 1, dims[3] * dims[1], dims[1]};
}

class Tensor {
 public:
  // Holds no value.
  Tensor() = default;
  // Allocated, not initialised.
  Tensor(DataType dtype, const Dims& dims, Place place = {});

  template <class T>
  static Tensor FromVector(const std::vector<T>& values, const Dims& dims) {
    Require(dims.numel() == std::ssize(values), values.size(), " values do not fill dims ", dims);
    Tensor tensor(kTypeOf<T>, dims);
    std::copy(values.begin(), values.end(), tensor.mutable_data<T>());
    return tensor;
  }
  template <class T>
  static Tensor FromVector(const std::vector<T>& values) {
    return FromVector(values, {std::ssize(values)});
  }
  template <class T>
  static Tensor FromScalar(T value) {
    return FromVector(std::vector<T>{value}, {});
  }

  DataType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  int rank() const { return dims_.rank(); }
  int64_t numel() const { return numel_; }
  int64_t bytes() const { return DimMul(numel_, SizeOf(dtype_)); }
  const LoD& lod() const { return lod_; }
  Layout layout() const { return layout_; }
  Place place() const { return place_; }
  const std::shared_ptr<Buffer>& buffer() const { return buffer_; }
  // False before it is given dims, and while any is unknown.
  bool has_value() const { return numel_ >= 0; }

  void Resize(DataType dtype, const Dims& dims) {
    dtype_ = dtype;
    dims_ = dims;
    numel_ = dims.numel();
  }
  // Takes the element type, dims and LoD of `other`.
  void ResizeLike(const Tensor& other) {
    dtype_ = other.dtype_;
    dims_ = other.dims_;
    numel_ = other.numel_;
    lod_ = other.lod_;
  }
  // Keeps the memory, and holds no value.
  void Clear() {
    Resize(dtype_, {kUnknown});
    lod_ = {};
  }
  // Fails unless the LoD covers the rows exactly.
  void set_lod(LoD lod);
  void set_layout(Layout layout) { layout_ = layout; }
  // Where Allocate takes memory from. Any memory held is let go.
  void set_place(Place place);

  // Makes the buffer large enough for the dims. The contents are lost if it has to grow.
  void Allocate() {
    if (!buffer_) [[unlikely]] {
      buffer_ = std::make_shared<Buffer>(place_);
    }
    buffer_->Reserve(offset_ + bytes());
  }
  void UseBuffer(std::shared_ptr<Buffer> buffer, int64_t offset = 0);
  // Makes this a window on the memory of `other`, keeping its own dims.
  void ShareMemory(const Tensor& other) {
    buffer_ = other.buffer_;
    offset_ = other.offset_;
    place_ = other.place_;
  }

  const void* raw() const { return buffer_ ? buffer_->data() + offset_ : nullptr; }
  void* mutable_raw() { return buffer_ ? buffer_->mutable_data() + offset_ : nullptr; }
  template <class T>
  const T* data() const {
    RequireType(kTypeOf<T>);
    return static_cast<const T*>(raw());
  }
  template <class T>
  T* mutable_data() {
    RequireType(kTypeOf<T>);
    return static_cast<T*>(mutable_raw());
  }

  // Views, which share this tensor's memory. Rows carries no LoD; Reshaped keeps it if the rows
  // stay.
  Tensor Rows(int64_t begin, int64_t end) const;
  Tensor Reshaped(const Dims& dims) const;
  // A view of top-level sequences [begin, end), or of those rows if there is no LoD.
  Tensor Sequences(int64_t begin, int64_t end) const;

  // Takes the value of `from` into this tensor's own place. With `stream` the copy is queued there,
  // and the host may read the result only after stream->Wait(); without, it is done on return.
  void CopyFrom(const Tensor& from, Device* stream = nullptr);
  Tensor CopyTo(Place place) const;
  // Itself if the host can read it, else a copy.
  Tensor OnHost() const { return place_.on_host() ? *this : CopyTo({}); }

  // The elements in memory order, converted to T, from any place.
  template <class T>
  std::vector<T> ToVector() const {
    const Tensor host = OnHost();
    return VisitType(dtype_, [&]<class From>(From) {
      const From* from = host.data<From>();
      std::vector<T> values(numel_);
      std::transform(from, from + numel_, values.begin(), [](From v) { return static_cast<T>(v); });
      return values;
    });
  }
  template <class T>
  T ToScalar() const {
    Require(numel_ == 1, "expected one element, but the dims are ", dims_);
    if (!place_.on_host()) return OnHost().ToScalar<T>();
    return VisitType(dtype_, [&]<class From>(From) { return static_cast<T>(*data<From>()); });
  }

 private:
  void RequireType(DataType dtype) const {
    if (dtype != dtype_ || numel_ < 0) [[unlikely]] {
      FailType(dtype);
    }
  }
  [[noreturn]] void FailType(DataType dtype) const;

  DataType dtype_ = DataType::kFloat32;
  Layout layout_ = Layout::kPlain;
  int64_t numel_ = kUnknown;
  std::shared_ptr<Buffer> buffer_;
  int64_t offset_ = 0;  // bytes
  LoD lod_;
  Dims dims_{kUnknown};
  Place place_;
};

// "float32[512, 9] with LoD [[0, 2, 512]]"
std::string ToString(const Tensor& tensor);

// Views of `parts` nearly equal shares of the top-level sequences, or of the rows without LoD.
std::vector<Tensor> SplitTensor(const Tensor& tensor, int64_t parts);

// The rows of each part in turn, on the host, with their LoD joined. A scalar counts as one row.
Tensor MergeTensors(std::span<const Tensor> parts);

}  // namespace oarlock
