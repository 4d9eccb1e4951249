#include "kernels/nn/direct_conv.h"

#include <algorithm>

#include "kernels/math/gemm.h"
#include "kernels/simd/activation.h"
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

  const float* data() const { return rows_; }

  // Returns the offsets of the runs of the first window of an output row, counted over all images.
  std::span<const int64_t> MoveTo(int64_t row) const {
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
    return {runs_, run};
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

// Calls work(part, its input rows, output row) on each of `parts` threads.
void ForEachRow(Context& context, const ConvShape& s, const float* x, int64_t parts,
                FunctionRef<void(int64_t, const PaddedRows&, int64_t)> work) {
  const int64_t rows = s.out.n * s.out.h;
  const std::span inputs(context.Scratch<PaddedRows>(parts), parts);
  for (PaddedRows& input : inputs) std::construct_at(&input, context, s, x);
  ParallelTasks(parts, [&](int64_t part) {
    inputs[part].Clear();
    for (int64_t row = rows * part / parts; row < rows * (part + 1) / parts; ++row)
      work(part, inputs[part], row);
  });
}

int64_t PartsFor(const ConvShape& s) {
  return std::clamp<int64_t>(s.out.numel() * (s.filter_width() + 8) / 8 / kParallelWork, 1,
                             std::min<int64_t>(Threads(), s.out.n * s.out.h));
}

bool Winograd(Context& context, const ConvShape& s, const float* x, Weights filter,
              const Epilogue<float>& epilogue, float* y) {
  constexpr int64_t kPlanes = 16;
  constexpr int64_t kSquares = 24;  // at a time
  const int64_t k = s.in.c;
  const int64_t n = s.out.c;
  const auto fits = [](const Slide& slide) {
    return slide.size == 3 && slide.stride == 1 && slide.dilation == 1;
  };
  if (!fits(s.y) || !fits(s.x) || k < 24 || s.out.w < 8 || s.out.h < 2 ||
      kPlanes * k * n > kMostWeights)
    return false;
  const auto fill = [&](float* packed) {
    auto* plain = context.Scratch<float>(kPlanes * k * n);
    for (int64_t i = 0; i < k * n; ++i) WinogradFilter(filter.data + 9 * i, k * n, plain + i);
    for (int64_t i = 0; i < kPlanes; ++i)
      PackColumns(Transposed(plain + i * k * n, k), k, 0, n, packed + i * PackedSize(k, n));
  };
  const auto weights =
      Rearranged(context, filter.owner, {reinterpret_cast<intptr_t>(filter.data), k, n, kPlanes},
                 kPlanes * PackedSize(k, n), fill);
  ConvShape squares = s;
  squares.y = {4, 2, 1, s.y.before};
  squares.x = {4, 2, 1, s.x.before};
  squares.out.h = (s.out.h + 1) / 2;
  squares.out.w = (s.out.w + 1) / 2;
  // The extra line keeps the planes out of each other's cache sets.
  const int64_t in_plane = PackedSize(kSquares, k) + 16;
  const int64_t out_plane = PackedSize(kSquares, n) + 16;
  const int64_t parts = PartsFor(squares);
  auto* memory = context.Scratch<float>(parts * kPlanes * (in_plane + out_plane));
  ForEachRow(context, squares, x, parts, [&](int64_t part, const PaddedRows& input, int64_t row) {
    float* spread = memory + part * kPlanes * (in_plane + out_plane);
    float* products = spread + kPlanes * in_plane;
    const std::span<const int64_t> rows = input.MoveTo(row);
    const int64_t top = row % squares.out.h * 2;
    for (int64_t first = 0; first < squares.out.w; first += kSquares) {
      const int64_t count = std::min(kSquares, squares.out.w - first);
      WinogradInput(input.data() + 2 * first * k, rows, k, count, in_plane, spread);
      for (int64_t i = 0; i < kPlanes; ++i)
        MultiplyColumns({count,
                         spread + i * in_plane,
                         k,
                         {weights.get() + i * PackedSize(k, n), k, n},
                         products + i * out_plane,
                         n},
                        0, n);
      const int64_t width = std::min(2 * count, s.out.w - 2 * first);
      for (int half = 0; half < 2 && top + half < s.out.h; ++half) {
        const int64_t at = s.out.Index(row / squares.out.h, 0, top + half, 2 * first);
        WinogradOutput(products, out_plane, n, width, half, epilogue.From(at), y + at);
        if (epilogue.activation.kind != Activation::kIdentity)
          simd::Activate(epilogue.activation, y + at, y + at, width * n);
      }
    }
  });
  return true;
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
  if (Winograd(context, s, x, filter, epilogue, y)) return true;
  const int64_t k = s.filter_width();
  const int64_t n = s.out.c;
  if (!IsPointwise(s) && k * n > kMostWeights) return false;
  const auto packed =
      PackFilter(context, filter, {n, s.in.c, s.y.size, s.x.size}, {2, 3, 1, 0}, 1, k);
  const PackedMatrix weights{packed.get(), k, n};
  if (IsPointwise(s)) {
    Multiply({s.out.numel() / n, x, k, weights, y, n, epilogue});
    return true;
  }
  ForEachRow(context, s, x, PartsFor(s), [&](int64_t, const PaddedRows& input, int64_t row) {
    const int64_t at = row * s.out.w * n;
    MultiplyColumns({s.out.w, input.data(), s.x.stride * s.in.c, weights, y + at, n,
                     epilogue.From(at), input.MoveTo(row)},
                    0, n);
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
  const Epilogue<float> repeated{Repeated(context, epilogue.scale, s.in.c, s.x.size),
                                 Repeated(context, epilogue.bias, s.in.c, s.x.size),
                                 epilogue.addend, epilogue.activation};
  ParallelFor(s.in.n * s.in.h, s.out.w * (k + 8) * std::max<int64_t>(n, 16) / 8,
              [&](int64_t begin, int64_t end) {
                for (int64_t row = begin; row < end; ++row) {
                  const int64_t at = row * s.out.w * n;

                  MultiplyColumns({s.out.w,
                                   x + row / s.y.size * s.out.w * k,
                                   k,
                                   {packed.get() + row % s.y.size * PackedSize(k, n), k, n},
                                   y + at,
                                   n,
                                   repeated.From(at)},
                                  0, n);
                }
              });
  return true;
}

}  // namespace oarlock
