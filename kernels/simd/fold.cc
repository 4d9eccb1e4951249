#include "kernels/simd/fold.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/fold.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

#include "kernels/math/fold_terms.inc"

// Independent totals, to hide the latency of each step.
constexpr int64_t kTotals = 4;

template <Fold kFold>
struct Folder {
  static HWY_INLINE Lanes Add(Lanes total, Lanes x) {
    return FoldPair(kFold, total, FoldTerm(kFold, x));
  }
  static HWY_INLINE Lanes Add(Lanes total, const float* x) {
    return Add(total, hn::LoadU(Floats(), x));
  }

  static HWY_INLINE float Across(Lanes x) {
    if constexpr (kFold < Fold::kProduct) {
      return SumOf(x);
    } else if constexpr (kFold == Fold::kProduct) {
      float lanes[kLanes];
      hn::StoreU(x.raw, Floats(), lanes);
      float product = 1;
      for (float lane : lanes) product *= lane;
      return product;
    } else {
      if (!All(!IsNaN(x))) return NAN;
      return kFold == Fold::kMax ? hn::ReduceMax(Floats(), x.raw) : hn::ReduceMin(Floats(), x.raw);
    }
  }

  static void Rows(float identity, const float* x, int64_t rows, int64_t columns, float* out) {
    const Lanes start = identity;
    for (int64_t row = 0; row < rows; ++row, x += columns) {
      Lanes total = start;
      int64_t i = 0;
      if (columns >= kTotals * kLanes) {
        Lanes second = start, third = start, fourth = start;
        for (; i + kTotals * kLanes <= columns; i += kTotals * kLanes) {
          total = Add(total, x + i);
          second = Add(second, x + i + kLanes);
          third = Add(third, x + i + 2 * kLanes);
          fourth = Add(fourth, x + i + 3 * kLanes);
        }
        total = FoldPair(kFold, FoldPair(kFold, total, second), FoldPair(kFold, third, fourth));
      }
      for (; i + kLanes <= columns; i += kLanes) total = Add(total, x + i);
      if (i < columns) total = Add(total, hn::LoadNOr(start.raw, Floats(), x + i, columns - i));
      out[row] = Across(total);
    }
  }

  // Row by row, so that memory is read in order.
  static void Columns(float identity, const float* x, int64_t rows, int64_t columns, int64_t stride,
                      float* out) {
    if (columns <= kLanes) {
      const Chunk at{0, columns};
      Lanes total = identity;
      for (int64_t row = 0; row < rows; ++row) total = Add(total, at.Load(x + row * stride));
      return at.Store(out, total);
    }
    for (int64_t row = 0; row < rows; row += kTotals) {
      const int64_t last = HWY_MIN(rows, row + kTotals);
      for (const Chunk at : Chunks{columns}) {
        Lanes total = row == 0 ? Lanes(identity) : at.Load(out);
        for (int64_t i = row; i < last; ++i) total = Add(total, at.Load(x + i * stride));
        at.Store(out, total);
      }
    }
  }
};

template <Fold... kFolds>
struct FolderTable {
  static constexpr std::array kRows = {&Folder<kFolds>::Rows...};
  static constexpr std::array kColumns = {&Folder<kFolds>::Columns...};
};
using Folders = FolderTable<Fold::kSum, Fold::kSumOfSquares, Fold::kSumOfSizes, Fold::kProduct,
                            Fold::kMax, Fold::kMin>;

void FoldEachRow(Fold fold, float identity, const float* x, int64_t rows, int64_t columns,
                 float* out) {
  Folders::kRows[static_cast<int>(fold)](identity, x, rows, columns, out);
}

void FoldEachColumn(Fold fold, float identity, const float* x, int64_t rows, int64_t columns,
                    int64_t stride, float* out) {
  Folders::kColumns[static_cast<int>(fold)](identity, x, rows, columns, stride, out);
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(FoldEachRow);
HWY_EXPORT(FoldEachColumn);

void simd::FoldRows(Fold fold, float identity, const float* x, int64_t rows, int64_t columns,
                    float* out) {
  HWY_DYNAMIC_DISPATCH(FoldEachRow)(fold, identity, x, rows, columns, out);
}

void simd::FoldColumns(Fold fold, float identity, const float* x, int64_t rows, int64_t columns,
                       int64_t stride, float* out) {
  HWY_DYNAMIC_DISPATCH(FoldEachColumn)(fold, identity, x, rows, columns, stride, out);
}

}  // namespace oarlock
#endif
