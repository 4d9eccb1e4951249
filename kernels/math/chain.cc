#include "kernels/math/chain.h"

#include <algorithm>

namespace oarlock {
namespace {

constexpr int64_t kTile = 8192;

// Tiles are runs of `step` positions along `axis`, with all of the axes after it.
struct Tiling {
  explicit Tiling(const Dims& whole)
      : dims(whole.empty() ? Dims{1} : whole), axis(dims.rank() - 1) {
    int64_t inner = 1;
    for (; axis > 0 && inner * dims[axis] <= kTile; --axis) inner *= dims[axis];
    step = std::min(kTile / inner, dims[axis]);
    runs = (dims[axis] + step - 1) / step;
    count = dims.Product(0, axis) * runs;
  }

  // The part of an array that a tile reads or writes.
  ChainInput Part(const ChainInput& whole, int64_t tile) const {
    if (whole.dims.empty()) return {whole.data, {1}};
    const Dims strides = RepeatingStrides(whole.dims);
    const int64_t first = tile % runs * step;
    ChainInput part{whole.data + first * strides[axis], whole.dims.Slice(axis, dims.rank())};
    if (part.dims[0] != 1) part.dims[0] = std::min(step, dims[axis] - first);
    tile /= runs;
    for (int outer = axis - 1; outer >= 0; tile /= dims[outer--])
      part.data += tile % dims[outer] * strides[outer];
    return part;
  }

  Dims dims;
  int axis;
  int64_t step, runs, count;
};

// Returns the dims of the result.
Dims Apply(Context& context, const Link& link, const ChainInput* operands, float* out) {
  const ChainInput& x = operands[link.left];
  if (link.right < 0) {
    Activate(context, link.activation, x.data, out, x.dims.numel());
    return x.dims;
  }
  const ChainInput& y = operands[link.right];
  if (x.dims == y.dims) {
    ApplyBinary(context, link.binary, x.data, y.data, out, x.dims.numel());
    return x.dims;
  }
  Dims box = x.dims;
  for (int axis = 0; axis < box.rank(); ++axis) box[axis] = std::max(box[axis], y.dims[axis]);
  ApplyBinary(context, link.binary, Walk::Broadcast(box, x.dims, y.dims), x.data, y.data, out);
  return box;
}

}  // namespace

void ApplyChain(Context& context, std::span<const Link> links, std::span<const ChainInput> inputs,
                const Dims& dims, float* out) {
  if (dims.numel() == 0) return;
  const Tiling tiling(dims);
  const auto count = static_cast<int64_t>(inputs.size() + links.size());
  const int64_t size = std::min(kTile, dims.numel());
  const int64_t parts = std::clamp<int64_t>(dims.numel() * std::ssize(links) / kParallelWork, 1,
                                            std::min<int64_t>(Threads(), tiling.count));
  auto* all_operands = context.Scratch<ChainInput>(parts * count);
  auto* all_results = context.Scratch<float>(parts * std::ssize(links) * size);
  ParallelTasks(parts, [&](int64_t part) {
    ChainInput* operands = all_operands + part * count;
    for (int64_t tile = tiling.count * part / parts; tile < tiling.count * (part + 1) / parts;
         ++tile) {
      for (size_t i = 0; i < inputs.size(); ++i) operands[i] = tiling.Part(inputs[i], tile);
      for (size_t i = 0; i < links.size(); ++i) {
        float* result = i + 1 < links.size() ? all_results + (part * std::ssize(links) + i) * size
                                             : out + (tiling.Part({out, dims}, tile).data - out);
        operands[inputs.size() + i] = {result, Apply(context, links[i], operands, result)};
      }
    }
  });
}

}  // namespace oarlock
