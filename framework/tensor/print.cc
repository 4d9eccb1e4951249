#include "framework/tensor/print.h"

#include <format>

namespace oarlock {
namespace {

class Printer {
 public:
  Printer(const Tensor& tensor, const PrintOptions& options)
      : tensor_(tensor.OnHost()),
        options_(options),
        strides_(StridesOf(tensor.dims(), tensor.layout())) {}

  // The first round only finds the widest element.
  std::string Text() {
    for (int round = 0; round < 2; ++round) {
      text_.clear();
      Print(0, 0);
    }
    return text_;
  }

 private:
  std::string Element(int64_t at) const {
    return VisitType(tensor_.dtype(), [&]<class T>(T) {
      const T value = tensor_.data<T>()[at];
      if constexpr (std::is_integral_v<T>) {
        return Cat(value);
      } else {
        const auto wide = static_cast<double>(value);
        return options_.scientific ? std::format("{:.{}e}", wide, options_.precision)
                                   : std::format("{:.{}f}", wide, options_.precision);
      }
    });
  }

  void Separate(int axis) {
    text_ += ',';
    const size_t column = text_.size() - (text_.rfind('\n') + 1);
    const int below = tensor_.rank() - 1 - axis;
    if (below == 0 && std::cmp_less_equal(column + width_ + 2, options_.line_width)) {
      text_ += ' ';
    } else {
      text_ += std::string(std::max(below, 1), '\n') + std::string(axis + 1, ' ');
    }
  }

  void Print(int axis, int64_t at) {
    if (axis == tensor_.rank()) {
      const std::string element = Element(at);
      width_ = std::max(width_, element.size());
      text_ += std::string(width_ - element.size(), ' ') + element;
      return;
    }
    const int64_t size = tensor_.numel() == 0 ? 0 : tensor_.dims()[axis];
    const bool cut = tensor_.numel() > options_.threshold && size > 2 * options_.edge_items;
    text_ += '[';
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) Separate(axis);
      if (cut && i == options_.edge_items) {
        text_ += "...";
        i = size - options_.edge_items - 1;
      } else {
        Print(axis + 1, at + i * strides_[axis]);
      }
    }
    text_ += ']';
  }

  Tensor tensor_;
  PrintOptions options_;
  Dims strides_;
  size_t width_ = 0;
  std::string text_;
};

}  // namespace

std::string FormatValues(const Tensor& tensor, const PrintOptions& options) {
  Require(options.precision >= 0 && options.precision <= 100 && options.edge_items >= 0,
          "the precision must be from 0 to 100, and the edge items at least 0");
  return Printer(tensor, options).Text();
}

}  // namespace oarlock
