// Products on Highway. A tile of C stays in registers while a panel of B passes through.
#include <algorithm>

#include "kernels/math/gemm_parts.h"
#include "kernels/math/packed.h"
#include "kernels/simd/activation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/gemm.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

template <class T>
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
template <class T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

constexpr int kPanelVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;  // by registers
template <class T>
constexpr int64_t kPanelWidth = kPanelVectors * kLanes<T>;
// The terms of a panel that is packed on the way, to stay in L1, and of one that was, for L2.
constexpr int64_t kShallow = HWY_TARGET <= HWY_AVX3 ? 128 : 256;
constexpr int64_t kDeep = 1024;
constexpr int64_t kOneRun[] = {0};

// Rows of A against one panel of B, whose rows can be read in whole vectors.
template <class T>
struct Panel {
  const T* a;
  int64_t a_row, a_term;  // strides
  std::span<const int64_t> runs;
  int64_t terms;  // in each run
  const T* b;
  int64_t b_term;
  T* c;
  int64_t c_row;
  int64_t columns;
  T alpha;  // unless there is a scale
  const T* scale;
  const T* bias;
  const T* addend;
};

template <class T, int kRows, int kVectors>
HWY_INLINE void StoreTile(const Panel<T>& panel, int64_t row,
                          const Vector<T> (&sums)[kRows][kVectors]) {
  const hn::ScalableTag<T> d;
  const Panel<T> p = panel;  // a copy, which the stores cannot change
  HWY_UNROLL(8)
  for (int v = 0; v < kVectors; ++v) {
    const int64_t column = v * kLanes<T>;
    const int64_t count = v + 1 < kVectors ? kLanes<T> : p.columns - column;
    const auto scale =
        p.scale != nullptr ? LoadUpTo(d, p.scale + column, count) : hn::Set(d, p.alpha);
    const auto bias = p.bias != nullptr ? LoadUpTo(d, p.bias + column, count) : hn::Zero(d);
    int64_t at = row * p.c_row + column;
    HWY_UNROLL(12)
    for (int r = 0; r < kRows; ++r, at += p.c_row) {
      auto value = hn::MulAdd(sums[r][v], scale, bias);
      if (p.addend != nullptr) value = hn::Add(value, LoadUpTo(d, p.addend + at, count));
      StoreUpTo(value, d, p.c + at, count);
    }
  }
}

template <class T, int kRows, int kVectors>
HWY_NOINLINE void Tile(const Panel<T>& p, int64_t row) {
  const hn::ScalableTag<T> d;
  Vector<T> sums[kRows][kVectors];
  HWY_UNROLL(32)
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);
  const T* b = p.b;
  for (const int64_t run : p.runs) {
    const T* a = p.a + row * p.a_row + run;
    for (const T* end = b + p.terms * p.b_term; b != end; a += p.a_term, b += p.b_term) {
      HWY_UNROLL(12)
      for (int r = 0; r < kRows; ++r) {
        const auto factor = hn::Set(d, a[r * p.a_row]);
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v)
          sums[r][v] = hn::MulAdd(factor, hn::LoadU(d, b + v * kLanes<T>), sums[r][v]);
      }
    }
  }
  StoreTile(p, row, sums);
}

template <class T, int kVectors = kPanelVectors>
void AllRows(const Panel<T>& p, int64_t rows) {
  if constexpr (kVectors > 1) {
    if (p.columns <= (kVectors - 1) * kLanes<T>) return AllRows<T, kVectors - 1>(p, rows);
  }
  int64_t row = 0;
  if constexpr (std::is_same_v<T, float>) {
    constexpr int kTall = kVectors == kPanelVectors ? 6 : 8;
    // A last tile of a row or two would leave the multipliers idle.
    for (; rows - row > kTall + 2 || rows - row == kTall; row += kTall)
      Tile<T, kTall, kVectors>(p, row);
    for (; rows - row > 6 || rows - row == 4; row += 4) Tile<T, 4, kVectors>(p, row);
    switch (rows - row) {
      case 6: return Tile<T, 6, kVectors>(p, row);
      case 5: return Tile<T, 5, kVectors>(p, row);
      case 3: return Tile<T, 3, kVectors>(p, row);
      case 2: return Tile<T, 2, kVectors>(p, row);
      default: break;
    }
  }
  for (; row + 4 <= rows; row += 4) Tile<T, 4, kVectors>(p, row);
  for (; row < rows; ++row) Tile<T, 1, kVectors>(p, row);
}

template <class T>
int64_t InWholeVectors(int64_t columns) {
  return (columns + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
}

// A block of A stays in L2 while the panels of B pass, each packed just before its use.
template <class T>
void ProductOfBlock(const GemmArgs& args, const T* bias, const MatrixRef& next_b,
                    int64_t next_terms, T* packed) {
  constexpr int64_t kRowsAtOnce = 24;
  for (int64_t column = 0; column < args.n; column += kPanelWidth<T>) {
    const MatrixRef b = From(args.b, kTypeOf<T>, 0, column);
    T* c = static_cast<T*>(args.c) + column;
    Panel<T> panel{.a = static_cast<const T*>(args.a.data),
                   .a_row = args.a.transposed ? 1 : args.a.stride,
                   .a_term = args.a.transposed ? args.a.stride : 1,
                   .runs = kOneRun,
                   .terms = args.k,
                   .b = static_cast<const T*>(b.data),
                   .b_term = b.stride,
                   .c = c,
                   .c_row = args.c_stride,
                   .columns = std::min(kPanelWidth<T>, args.n - column),
                   .alpha = static_cast<T>(args.alpha),
                   .bias = bias != nullptr ? bias + column : nullptr,
                   .addend = args.accumulate ? c : nullptr};
    if (b.transposed || panel.columns % kLanes<T> != 0 || args.m > 12) {
      panel.b = packed;
      panel.b_term = InWholeVectors<T>(panel.columns);
      Pack(b, panel.terms, panel.columns, panel.b_term, panel.b_term, packed);
    }
    Fetcher next;
    if (const int64_t rest = args.n - column - kPanelWidth<T>;
        std::is_same_v<T, float> && args.m >= 2 * kRowsAtOnce) {
      next = rest > 0 ? Fetcher(From(b, kTypeOf<T>, 0, kPanelWidth<T>), args.k,
                                std::min(rest, kPanelWidth<T>))
                      : Fetcher(next_b, next_terms, std::min(args.n, kPanelWidth<T>));
    }
    const int64_t steps = args.k * kRowsAtOnce / args.m + 1;
    for (int64_t left = args.m; left > 0;) {
      const int64_t rows = left < 2 * kRowsAtOnce ? left : kRowsAtOnce;
      for (int64_t i = 0; i < steps; ++i) next.Step();
      AllRows(panel, rows);
      left -= rows;
      panel.a += rows * panel.a_row;
      panel.c += rows * panel.c_row;
      if (args.accumulate) panel.addend = panel.c;
    }
  }
}

template <class T>
void Product(const GemmArgs& args, const T* bias) {
  constexpr int64_t kMostRows = 384;
  HWY_ALIGN T packed[kShallow * kPanelWidth<T>];
  const auto even_share = [](int64_t size, int64_t most) {
    const int64_t blocks = (size + most - 1) / most;
    return (size + blocks - 1) / blocks;
  };
  const int64_t depth = even_share(args.k, kShallow);
  const int64_t height = even_share(args.m, kMostRows);
  for (int64_t row = 0; row < args.m; row += height) {
    for (int64_t term = 0; term < args.k; term += depth) {
      GemmArgs block = args;
      block.m = std::min(height, args.m - row);
      block.k = std::min(depth, args.k - term);
      block.a = From(args.a, kTypeOf<T>, row, term);
      block.b = From(args.b, kTypeOf<T>, term, 0);
      block.c = static_cast<T*>(args.c) + row * args.c_stride;
      block.accumulate |= term > 0;
      ProductOfBlock(block, term == 0 ? bias : nullptr, From(block.b, kTypeOf<T>, block.k, 0),
                     std::min(depth, args.k - term - block.k), packed);
    }
  }
}

// The terms of a single row that count, in the order in which to take them.
struct TermList {
  TermList(const PackedProduct& p, int64_t first, int64_t terms) {
    const hn::ScalableTag<float> d;
    const hn::RebindToSigned<decltype(d)> words;
    for (int64_t i = 0; i < terms; i += kLanes<float>) {
      auto kept = hn::FirstN(d, HWY_MIN(terms - i, kLanes<float>));
      if (p.skips_zeros)
        kept = hn::AndNot(hn::Eq(LoadUpTo(d, p.a + first + i, terms - i), hn::Zero(d)), kept);
      hn::StoreU(hn::Compress(hn::Iota(words, i), hn::RebindMask(words, kept)), words,
                 list + count);
      count += static_cast<int64_t>(hn::CountTrue(d, kept));
    }
    start = p.backwards ? count - 1 : 0;
    step = p.backwards ? -1 : 1;
  }

  int32_t list[kDeep + kLanes<float>];
  int64_t count = 0, start, step;
};

// One row against a panel and the next, since one alone has too few sums to hide their latency.
template <int kVectors = 2 * kPanelVectors>
void OneRow(const Panel<float>& p, const float* next, const TermList& terms) {
  if constexpr (kVectors > 1) {
    if (p.columns <= (kVectors - 1) * kLanes<float>) return OneRow<kVectors - 1>(p, next, terms);
  }
  const hn::ScalableTag<float> d;
  constexpr int kFirst = HWY_MIN(kVectors, kPanelVectors);
  Vector<float> sums[1][kVectors];
  HWY_UNROLL(8)
  for (int v = 0; v < kVectors; ++v) sums[0][v] = hn::Zero(d);
  for (int64_t i = terms.start, end = i + terms.count * terms.step; i != end; i += terms.step) {
    const int64_t term = terms.list[i];
    const auto factor = hn::Set(d, p.a[term]);
    HWY_UNROLL(8)
    for (int v = 0; v < kVectors; ++v) {
      const float* b = v < kFirst
                           ? p.b + (term * kFirst + v) * kLanes<float>
                           : next + (term * (kVectors - kFirst) + v - kFirst) * kLanes<float>;
      sums[0][v] = hn::MulAdd(factor, hn::Load(d, b), sums[0][v]);
    }
  }
  StoreTile(p, 0, sums);
}

int64_t PackedWidth(const PackedMatrix& b, int64_t column) {
  return InWholeVectors<float>(std::min(kPanelWidth<float>, b.n - column));
}

const float* PackedAt(const PackedMatrix& b, int64_t term, int64_t column) {
  return b.data + column * b.k + term * PackedWidth(b, column);
}

// `columns` columns of a product from `column` on, over `terms` terms from `term` on.
HWY_INLINE Panel<float> PanelOf(const PackedProduct& p, int64_t term, int64_t terms, int64_t column,
                                int64_t columns) {
  const auto from = [&](const float* row) { return row != nullptr ? row + column : nullptr; };
  return {.a = p.a + term,
          .a_row = p.a_stride,
          .a_term = 1,
          .runs = p.runs.empty() ? kOneRun : p.runs,
          .terms = p.runs.empty() ? terms : terms / std::ssize(p.runs),
          .b = PackedAt(p.b, term, column),
          .b_term = PackedWidth(p.b, column),
          .c = p.c + column,
          .c_row = p.c_stride,
          .columns = columns,
          .alpha = 1,
          .scale = from(p.epilogue.scale),
          .bias = term == 0 ? from(p.epilogue.bias) : nullptr,
          .addend = from(term == 0 ? p.epilogue.addend : p.c)};
}

void MultiplyRow(const PackedProduct& p, int64_t term, int64_t terms, int64_t begin, int64_t end) {
  constexpr int64_t kWidth = kPanelWidth<float>;
  const TermList list(p, term, terms);
  const int64_t pairs = (end - begin + 2 * kWidth - 1) / (2 * kWidth);
  for (int64_t i = 0; i < pairs; ++i) {
    const int64_t column = begin + (p.backwards ? pairs - 1 - i : i) * 2 * kWidth;
    OneRow(PanelOf(p, term, terms, column, std::min(2 * kWidth, end - column)),
           column + kWidth < end ? PackedAt(p.b, term, column + kWidth) : nullptr, list);
  }
}

void MultiplyBlock(const PackedProduct& p, int64_t begin, int64_t end) {
  const int64_t depth = p.runs.empty() ? kDeep : p.b.k;
  for (int64_t term = 0; term < p.b.k; term += depth) {
    const int64_t terms = std::min(depth, p.b.k - term);
    if (p.rows == 1 && p.runs.empty()) {
      MultiplyRow(p, term, terms, begin, end);
      continue;
    }
    for (int64_t column = begin; column < end; column += kPanelWidth<float>)
      AllRows(PanelOf(p, term, terms, column, std::min(kPanelWidth<float>, end - column)), p.rows);
  }
  const Activation& f = p.epilogue.activation;
  if (f.kind == Activation::kIdentity) return;
  if (end - begin == p.c_stride) return simd::Activate(f, p.c, p.c, p.rows * p.c_stride);
  for (float* c = p.c + begin; c < p.c + p.rows * p.c_stride; c += p.c_stride)
    simd::Activate(f, c, c, end - begin);
}

}  // namespace

void PlainProduct(const GemmArgs& args, const void* bias) {
  if (args.dtype == DataType::kFloat32) return Product(args, static_cast<const float*>(bias));
  Product(args, static_cast<const double*>(bias));
}

void PackPanels(const MatrixRef& b, int64_t k, int64_t begin, int64_t end, float* packed) {
  for (int64_t column = begin; column < end; column += kPanelWidth<float>) {
    const int64_t columns = std::min(kPanelWidth<float>, end - column);
    const int64_t width = InWholeVectors<float>(columns);
    Pack(From(b, DataType::kFloat32, 0, column), k, columns, width, width, packed + column * k);
  }
}

// A block of rows is still in L1 for its activation, unless B is so large that it must serve many
// rows each time that it is read.
void MultiplyPanels(const PackedProduct& p, int64_t begin, int64_t end) {
  constexpr int64_t kUnit = 24;  // whole tiles of any height
  const int64_t columns = end - begin;
  if (p.rows <= kUnit) return MultiplyBlock(p, begin, end);
  const int64_t block = kUnit * (p.b.k * columns > 65536 ? 8 : 1 + 192 / (columns + p.b.k));
  for (int64_t row = 0; row < p.rows;) {
    const int64_t last = p.rows - row < block + kUnit / 2 ? p.rows : row + block;
    MultiplyBlock(p.Rows(row, last), begin, end);
    row = last;
  }
}

}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(PlainProduct);
void HighwayGemm(const GemmArgs& args, const void* bias) {
  HWY_DYNAMIC_DISPATCH(PlainProduct)(args, bias);
}

HWY_EXPORT(PackPanels);
void PackColumns(const MatrixRef& b, int64_t k, int64_t begin, int64_t end, float* packed) {
  HWY_DYNAMIC_DISPATCH(PackPanels)(b, k, begin, end, packed);
}

HWY_EXPORT(MultiplyPanels);
void MultiplyColumns(const PackedProduct& product, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(MultiplyPanels)(product, begin, end);
}

}  // namespace oarlock
#endif
