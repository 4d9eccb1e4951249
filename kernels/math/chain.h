// Several elementwise functions in turn, on the host, tile by tile: results between them stay in
// cache.
#pragma once

#include <span>

#include "kernels/math/activation.h"
#include "kernels/math/binary.h"

namespace oarlock {

// Operands are numbered through the inputs, and on through the results of the links.
struct Link {
  int left;
  int right;  // negative for a function of one operand
  Binary binary;
  Activation activation;
};

// Of the result's rank. Its sizes of 1 repeat.
struct ChainInput {
  const float* data;
  Dims dims;
};

// `out` takes the result of the last link.
void ApplyChain(Context& context, std::span<const Link> links, std::span<const ChainInput> inputs,
                const Dims& dims, float* out);

}  // namespace oarlock
