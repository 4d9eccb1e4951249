#include "framework/tensor/tensor.h"

#include <cstring>

#include "framework/device/context.h"

namespace oarlock {

std::string ToString(Layout layout) { return layout == Layout::kPlain ? "plain" : "channels-last"; }

Tensor::Tensor(DataType dtype, const Dims& dims, Place place) : place_(place) {
  Require(dims.known(), "cannot allocate a tensor of dims ", dims);
  Resize(dtype, dims);
  Allocate();
}

void Tensor::set_lod(LoD lod) {
  if (!lod.empty()) {
    Require(rank() > 0 && Agree(lod.rows(), dims_[0]), "LoD ", lod, " covers ", lod.rows(),
            " rows, but the dims are ", dims_);
  }
  lod_ = std::move(lod);
}

void Tensor::set_place(Place place) {
  place_ = place;
  buffer_.reset();
  offset_ = 0;
}

void Tensor::UseBuffer(std::shared_ptr<Buffer> buffer, int64_t offset) {
  place_ = buffer->place();
  buffer_ = std::move(buffer);
  offset_ = offset;
}

void Tensor::FailType(DataType dtype) const {
  Require(has_value(), "a tensor that holds no value was used");
  Fail("a ", *this, " was used as ", dtype);
}

Tensor Tensor::Rows(int64_t begin, int64_t end) const {
  Require(rank() > 0 && 0 <= begin && begin <= end && end <= dims_[0], "rows [", begin, ", ", end,
          ") are not within dims ", dims_);
  Tensor view = *this;
  view.lod_ = {};
  view.Resize(dtype_, dims_.With(0, end - begin));
  view.offset_ += begin * dims_.width() * SizeOf(dtype_);
  return view;
}

Tensor Tensor::Reshaped(const Dims& dims) const {
  Require(dims.known() && dims.numel() == numel_ && layout_ == Layout::kPlain, "cannot see a ",
          *this, " as ", dims);
  Tensor view = *this;
  view.dims_ = dims;
  if (dims.empty() || dims_.empty() || dims[0] != dims_[0]) view.lod_ = {};
  return view;
}

Tensor Tensor::Sequences(int64_t begin, int64_t end) const {
  if (lod_.empty()) return Rows(begin, end);
  auto [lod, rows] = lod_.SubRange(0, begin, end);
  Tensor view = Rows(rows.begin, rows.end);
  view.lod_ = std::move(lod);
  return view;
}

void Tensor::CopyFrom(const Tensor& from, Device* stream) {
  if (&from == this) return;
  ResizeLike(from);
  layout_ = from.layout_;
  if (!has_value()) return;
  Allocate();
  if (numel_ == 0) return;
  if (place_.on_host() && from.place_.on_host()) {
    return Context().CopyBytes(mutable_raw(), from.raw(), bytes());
  }
  Device* device =
      stream != nullptr ? stream : (from.place_.on_host() ? place_ : from.place_).device;
  if (from.place_.on_host()) {
    device->Upload(mutable_raw(), from.raw(), bytes());
  } else if (place_.on_host()) {
    device->Download(mutable_raw(), from.raw(), bytes());
  } else {
    // The target's memory exists only once its own stream has come that far.
    if (place_.device != device) place_.device->Wait();
    device->Copy(mutable_raw(), from.raw(), bytes());
  }
  if (stream == nullptr) device->Wait();
}

Tensor Tensor::CopyTo(Place place) const {
  Tensor copy;
  copy.set_place(place);
  copy.CopyFrom(*this);
  return copy;
}

std::string ToString(const Tensor& tensor) {
  std::string text = Cat(tensor.dtype(), tensor.dims());
  if (!tensor.lod().empty()) text += Cat(" with LoD ", tensor.lod());
  if (tensor.layout() != Layout::kPlain) text += Cat(", ", tensor.layout());
  return text;
}

std::vector<Tensor> SplitTensor(const Tensor& tensor, int64_t parts) {
  Require(parts > 0 && tensor.rank() > 0, "cannot split a ", tensor, " into ", parts, " parts");
  const int64_t count = tensor.lod().empty() ? tensor.dims()[0] : tensor.lod().Sequences(0);
  std::vector<Tensor> views;
  views.reserve(parts);
  for (int64_t i = 0; i < parts; ++i) {
    views.push_back(tensor.Sequences(count * i / parts, count * (i + 1) / parts));
  }
  return views;
}

Tensor MergeTensors(std::span<const Tensor> parts) {
  Require(!parts.empty(), "there are no tensors to merge");
  const auto dims_of = [](const Tensor& part) { return part.rank() == 0 ? Dims{1} : part.dims(); };
  Dims dims = dims_of(parts[0]).With(0, 0);
  std::vector<LoD> lods;
  for (const Tensor& part : parts) {
    Require(part.dtype() == parts[0].dtype() && part.layout() == parts[0].layout() &&
                dims_of(part).With(0, dims[0]) == dims,
            "cannot join the rows of a ", part, " to those of a ", parts[0]);
    dims[0] += dims_of(part)[0];
    lods.push_back(part.lod());
  }
  Tensor merged(parts[0].dtype(), dims);
  merged.set_layout(parts[0].layout());
  merged.set_lod(LoD::Concat(lods));
  auto* to = static_cast<char*>(merged.mutable_raw());
  for (const Tensor& part : parts) {
    if (part.numel() > 0) memcpy(to, part.OnHost().raw(), part.bytes());
    to += part.bytes();
  }
  return merged;
}

}  // namespace oarlock
