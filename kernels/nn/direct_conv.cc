#include "kernels/nn/direct_conv.h"

#include <algorithm>

#include "kernels/math/gemm.h"
#include "kernels/tensor/transpose.h"

namespace oarlock {
namespace {

// A larger filter would leave L2 between one row of the image and the next.
constexpr int64_t kMostWeights = 1 << 17;

// The filter with its axes in `order`, as `parts` packed matrices [k, n].
std::shared_ptr<const float> PackFilter(Context& context, Weights filter, const Dims& dims,
                                        const Dims& order, int64_t parts, int64_t k) {
  const int64_t n = dims.numel() / parts / k;
  const auto fill = [&](float* packed) {
    auto* plain = context.Scratch<float>(dims.numel());
    Transpose(context, sizeof(float), dims, order, filter.data, plain);
    for (int64_t i = 0; i < parts; ++i)
      PackColumns(Matrix(plain + i * k * n, n), k, 0, n, packed + i * PackedSize(k, n));
  };
  return Rearranged(
      context, filter.owner,
      {reinterpret_cast<intptr_t>(filter.data), dims[0], dims[1], dims[2], dims[3], order[1]},
      parts * PackedSize(k, n), fill);
}

// The input rows under one row of windows, with their padding. Each is copied once as the windows
// move down.
class PaddedRows {
 public:
  PaddedRows(Context& context, const ConvShape& s, const float* x)
      : s_(s),
        x_(x),
        length_(std::max(s.x.before + s.in.w, (s.out.w - 1) * s.x.stride + s.x.extent()) * s.in.c),
        slots_(s.y.extent()),
        rows_(context.Scratch<float>((slots_ + 1) * length_)),
        held_(context.Scratch<int64_t>(slots_)),
        runs_(context.Scratch<int64_t>(s.y.size * s.x.size)) {}

  void Clear() const {
    std::fill_n(rows_, (slots_ + 1) * length_, 0);
    std::fill_n(held_, slots_, -1);
  }

  // Points the product at the windows of an output row, counted over all images.
  void MoveTo(int64_t row, PackedProduct& product) const {
    const int64_t top = row % s_.out.h * s_.y.stride - s_.y.before;
    int64_t* run = runs_;
    for (int64_t y = top; y < top + s_.y.extent(); y += s_.y.dilation) {
      const int64_t slot = y >= 0 && y < s_.in.h ? y % slots_ : slots_;
      const int64_t source = row / s_.out.h * s_.in.h + y;
      if (slot < slots_ && std::exchange(held_[slot], source) != source) {
        std::copy_n(x_ + source * s_.in.w * s_.in.c, s_.in.w * s_.in.c,
                    rows_ + slot * length_ + s_.x.before * s_.in.c);
      }
      for (int64_t i = 0; i < (s_.x.dilation == 1 ? 1 : s_.x.size); ++i)
        *run++ = slot * length_ + i * s_.x.dilation * s_.in.c;
    }
    product.a = rows_;
    product.runs = {runs_, run};
  }

 private:
  ConvShape s_;
  const float* x_;
  int64_t length_;
  int64_t slots_;  // a row of zeros follows them
  float* rows_;
  int64_t* held_;
  int64_t* runs_;
};

bool IsPointwise(const ConvShape& s) {
  const auto same = [](const Slide& slide) {
    return slide.size * slide.stride == 1 && slide.before == 0;
  };
  return same(s.y) && same(s.x) && s.in.h == s.out.h && s.in.w == s.out.w;
}

bool Depthwise(Context& context, const ConvShape& s, const float* x, Weights filter,
               const Epilogue<float>& epilogue, float* y) {
  if (s.groups != s.in.c || s.groups != s.out.c || (s.x.size != 3 && s.x.size != 5) ||
      s.x.stride > 2 || s.x.dilation != 1)
    return false;
  const int64_t window = s.filter_width();
  const auto taps =
      Rearranged(context, filter.owner, {reinterpret_cast<intptr_t>(filter.data), s.in.c, window},
                 s.in.c * window, [&](float* to) {
                   Transpose(context, sizeof(float), {s.in.c, window}, {1, 0}, filter.data, to);
                 });
  ParallelFor(s.out.n * s.out.h, s.out.w * s.out.c * (window + 8) / 6,
              [&](int64_t begin, int64_t end) {
                DepthwiseRows(s, x, taps.get(), epilogue, y, begin, end);
              });
  return true;
}

const float* Repeated(Context& context, const float* values, int64_t count, int64_t times) {
  if (values == nullptr) return nullptr;
  auto* copies = context.Scratch<float>(count * times);
  for (int64_t i = 0; i < times; ++i) std::copy_n(values, count, copies + i * count);
  return copies;
}

}  // namespace

bool DirectConv(Context& context, const ConvShape& s, const float* x, Weights filter,
                const Epilogue<float>& epilogue, float* y) {
  if (s.groups > 1) return Depthwise(context, s, x, filter, epilogue, y);
  const int64_t k = s.filter_width();
  if (!IsPointwise(s) && k * s.out.c > kMostWeights) return false;
  const auto packed =
      PackFilter(context, filter, {s.out.c, s.in.c, s.y.size, s.x.size}, {2, 3, 1, 0}, 1, k);
  const int64_t rows = s.out.n * s.out.h;
  const PackedProduct whole{
      rows * s.out.w, x, s.x.stride * s.in.c, {packed.get(), k, s.out.c}, y, s.out.c, epilogue};
  if (IsPointwise(s)) {
    Multiply(whole);
    return true;
  }
  const int64_t parts = std::clamp<int64_t>(s.out.numel() * (k + 8) / 8 / kParallelWork, 1,
                                            std::min<int64_t>(Threads(), rows));
  std::vector<PaddedRows> inputs;
  inputs.reserve(parts);
  for (int64_t i = 0; i < parts; ++i) inputs.emplace_back(context, s, x);
  ParallelTasks(parts, [&](int64_t part) {
    inputs[part].Clear();
    PackedProduct product = whole;
    product.a_stride = 0;
    for (int64_t row = rows * part / parts; row < rows * (part + 1) / parts; ++row) {
      PackedProduct line = product.Rows(row * s.out.w, (row + 1) * s.out.w);
      line.a_stride = whole.a_stride;
      inputs[part].MoveTo(row, line);
      MultiplyColumns(line, 0, s.out.c);
    }
  });
  return true;
}

// Where the windows tile the result, each of their rows is a product of its own.
bool DirectTransposedConv(Context& context, const ConvShape& s, const float* x, Weights filter,
                          const Epilogue<float>& epilogue, float* y) {
  const auto tiles = [](const Slide& slide, int64_t size, int64_t windows) {
    return slide.size == slide.stride && slide.dilation == 1 && slide.before == 0 &&
           size == windows * slide.size;
  };
  if (s.groups > 1 || !tiles(s.y, s.in.h, s.out.h) || !tiles(s.x, s.in.w, s.out.w)) return false;
  const int64_t k = s.out.c;
  const int64_t n = s.x.size * s.in.c;
  const auto packed =
      PackFilter(context, filter, {k, s.in.c, s.y.size, s.x.size}, {2, 0, 3, 1}, s.y.size, k);
  const float* scale = Repeated(context, epilogue.scale, s.in.c, s.x.size);
  const float* bias = Repeated(context, epilogue.bias, s.in.c, s.x.size);
  ParallelFor(s.in.n * s.in.h, s.out.w * (k + 8) * std::max<int64_t>(n, 16) / 8,
              [&](int64_t begin, int64_t end) {
                for (int64_t row = begin; row < end; ++row) {
                  const int64_t at = row * s.out.w * n;
                  const float* addend = epilogue.addend != nullptr ? epilogue.addend + at : nullptr;
                  MultiplyColumns({s.out.w,
                                   x + row / s.y.size * s.out.w * k,
                                   k,
                                   {packed.get() + row % s.y.size * PackedSize(k, n), k, n},
                                   y + at,
                                   n,
                                   {scale, bias, addend, epilogue.activation}},
                                  0, n);
                }
              });
  return true;
}

}  // namespace oarlock
