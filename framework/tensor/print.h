// A tensor's values as text, in nested brackets.
#pragma once

#include <cstdint>
#include <string>

#include "framework/tensor/tensor.h"

namespace oarlock {

struct PrintOptions {
  int precision = 6;         // digits after the point
  int64_t threshold = 1000;  // a tensor with more elements shows only the edges of each axis
  int64_t edge_items = 3;
  int line_width = 80;
  bool scientific = false;
};

std::string FormatValues(const Tensor& tensor, const PrintOptions& options = {});

}  // namespace oarlock
