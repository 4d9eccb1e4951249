// What the ops on images share: where the channels are, and how windows are padded.
#pragma once

#include <cstdint>

#include "framework/device/dnn.h"
#include "framework/op/registry.h"

namespace oarlock {

// The order of an op's dims. That of the memory is a tensor's Layout, which the planner chooses.
class ImageFormat {
 public:
  void Describe(Schema& s, const char* attribute) {
    s.Choice(attribute, order_, {"NHWC", "NCHW", "AnyLayout"}, "NCHW", "AnyLayout means NCHW");
  }
  bool nchw() const { return order_ != Order::kNhwc; }

  // Of dims of rank 2 or more. Further axes count as part of the width.
  Images Of(const Dims& dims) const {
    const int first = nchw() ? 2 : 1;
    const int last = first + dims.rank() - 2;
    if (first == last) return {dims[0], dims[1], 1, 1, true};
    return {dims[0], nchw() ? dims[1] : dims.back(), dims[first], dims.Product(first + 1, last),
            !nchw()};
  }
  Images Of(const ShapeContext& c, Slot slot) const {
    Images images = Of(c.dims(slot));
    images.channels_last |= c.tensor(slot).layout() == Layout::kChannelsLast;
    return images;
  }
  Dims DimsOf(const Images& s) const {
    return nchw() ? Dims{s.n, s.c, s.h, s.w} : Dims{s.n, s.h, s.w, s.c};
  }

 private:
  enum class Order : uint8_t { kNhwc, kNchw, kAny };
  Order order_ = Order::kNchw;
};

// Far above real sizes, and low enough that products of window attributes cannot overflow.
inline constexpr int64_t kLargestWindow = 1 << 30;

// A list attribute with a value for the height and one for the width.
inline void PairAttr(Schema& s, const char* name, Dims& pair, int64_t fallback, int64_t least,
                     std::string_view doc = {}) {
  s.Attr(name, pair, Dims{fallback, fallback}, doc)
      .Within(static_cast<double>(least), kLargestWindow);
  Require(pair.rank() == 2, "attribute ", name, " must have 2 values, but is ", pair);
}

class WindowAttrs {
 public:
  void Describe(Schema& s, bool dilated) {
    PairAttr(s, "strides", strides_, 1, 1);
    if (dilated) PairAttr(s, "dilations", dilations_, 1, 1);
    s.Choice("padding_algorithm", padding_, {"EXPLICIT", "SAME", "VALID"}, "EXPLICIT",
             "SAME pads to a window for each stride; VALID does not pad");
    s.Attr("paddings", paddings_, Dims{0, 0}, "[height, width], or [top, bottom, left, right]")
        .Within(0, kLargestWindow);
    Require(padding_ != Padding::kExplicit || paddings_.rank() == 2 || paddings_.rank() == 4,
            "attribute paddings must have 2 or 4 values, but is ", paddings_);
  }

  // A window of `size` along `axis` (0 is the height) of an input of `length`.
  Slide Along(int axis, int64_t size, int64_t length) const {
    Slide slide{size, strides_[axis], dilations_[axis]};
    if (padding_ == Padding::kExplicit) {
      slide.before = paddings_.rank() == 2 ? paddings_[axis] : paddings_[2L * axis];
      slide.after = paddings_.rank() == 2 ? paddings_[axis] : paddings_[2L * axis + 1];
    } else if (padding_ == Padding::kSame) {
      slide.dilation = 1;  // as in Paddle
      const int64_t windows = (length + slide.stride - 1) / slide.stride;
      const int64_t total = std::max<int64_t>((windows - 1) * slide.stride + size - length, 0);
      slide.before = total / 2;
      slide.after = total - slide.before;
    }
    return slide;
  }

 private:
  enum class Padding : uint8_t { kExplicit, kSame, kValid };
  Dims strides_, paddings_;
  Dims dilations_{1, 1};
  Padding padding_ = Padding::kExplicit;
};

// How many windows fit along `length` of `input`. With `ceil`, the last may pass the end.
inline int64_t CountWindows(const ShapeContext& c, Slot input, const Slide& slide, int64_t length,
                            bool ceil = false) {
  if (length == kUnknown || slide.size == kUnknown) return kUnknown;
  const int64_t extent = DimAdd(DimMul(slide.size - 1, slide.dilation), 1);
  const int64_t room =
      DimAdd(length, slide.before + slide.after + (ceil ? slide.stride - 1 : 0)) - extent;
  c.Require(input, room >= 0, "must, with its padding, be as large as the window (", extent, ')');
  return room / slide.stride + 1;
}

inline bool HasKnownPlanes(const Images& images) { return images.h > 0 && images.w > 0; }

}  // namespace oarlock
