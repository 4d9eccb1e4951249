#include "framework/op/registry.h"
#include "kernels/math/fold.h"
#include "kernels/math/gemm.h"
#include "kernels/sequence/lookahead.h"
#include "kernels/sequence/move_rows.h"
#include "kernels/sequence/segments.h"
#include "kernels/sequence/window_product.h"

namespace oarlock {
namespace {

// Each row's window is laid out as one row of a matrix, which then meets the filter in one product.
struct SequenceConv final : OperatorWithKernel {
  In x, filter, padding;
  Out out;
  int64_t length, start;
  bool trainable;

  void Describe(Schema& s) override {
    s.Doc(
        "Multiplies a window of rows around each row by a filter. Windows stay in their sequence.");
    s.Attr("contextLength", length, 1, "the rows in a window").Required().Within(1, INT32_MAX);
    s.Attr("contextStart", start, 0, "where a window starts, from its own row")
        .Within(-INT32_MAX, INT32_MAX);
    s.Attr("paddingTrainable", trainable, false,
           "rows past the ends come from PaddingData, not zeros");
    s.Only("contextStride", 1);
    s.Input("X", x, "[rows, width], with LoD").Grad().Saved();
    s.Input("Filter", filter, "[contextLength * width, outputs]").Grad().Saved();
    s.Input("PaddingData", padding, "the rows before a sequence, then those after")
        .Optional()
        .Grad()
        .Saved();
    s.Output("Out", out, "[rows, outputs]").Grad();
  }

  int64_t before() const { return std::max<int64_t>(0, -start); }
  int64_t padding_rows() const {
    return trainable ? before() + std::max<int64_t>(0, start + length - 1) : 0;
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 2);
    c.RequireLoD(x);
    c.RequireDims(filter, {DimMul(length, c.dims(x)[1]), kUnknown});
    Require(padding || padding_rows() == 0, "input PaddingData is missing");
    if (padding_rows() > 0) c.RequireDims(padding, {padding_rows(), c.dims(x)[1]});
    c.Set(out, c.dtype(x), {c.dims(x)[0], c.dims(filter)[1]}, c.lod(x));
  }

  // For each place in each window, its row of X or else of PaddingData; -1 where it has none.
  std::vector<int64_t> Sources(const Frame& f, bool of_padding) const {
    const Offsets& offsets = f.lod(x).finest();
    std::vector<int64_t> sources(DimMul(offsets.back(), length));
    auto next = sources.begin();
    for (size_t i = 1; i < offsets.size(); ++i) {
      const int64_t begin = offsets[i - 1];
      const int64_t end = offsets[i];
      for (int64_t row = begin; row < end; ++row) {
        for (int64_t at = row + start; at < row + start + length; ++at) {
          const bool inside = at >= begin && at < end;
          *next++ = inside == of_padding ? -1
                    : inside             ? at
                                         : before() + at - (at < begin ? begin : end);
        }
      }
    }
    return sources;
  }

  template <class T>
  T* Windows(Frame& f) const {
    const int64_t width = f.dims(x)[1];
    const std::vector<int64_t> sources = Sources(f, false);
    T* windows = f.Scratch<T>(DimMul(std::ssize(sources), width));
    MoveRows(f, {std::ssize(sources), f.context().Upload(sources)}, width * sizeof(T), f.Read<T>(x),
             windows);
    if (padding_rows() == 0) return windows;
    std::vector<int64_t> from;
    std::vector<int64_t> to;
    for (int64_t place = 0; const int64_t row : Sources(f, true)) {
      if (row >= 0) {
        from.push_back(row);
        to.push_back(place);
      }
      ++place;
    }
    MoveRows(f, {std::ssize(from), f.context().Upload(from), f.context().Upload(to)},
             width * sizeof(T), f.Read<T>(padding), windows);
    return windows;
  }

  // Nothing unless the host's own kernels apply.
  std::optional<WindowProduct> HostProduct(Frame& f) const {
    if (!f.context().on_host() || f.dtype(x) != DataType::kFloat32 || padding) return std::nullopt;
    const int64_t n = f.dims(filter)[1];
    return WindowProduct{
        f.lod(x).finest(),
        start,
        length,
        f.dims(x)[1],
        n,
        f.Read<float>(x),
        {.data = f.Read<float>(filter), .stride = n, .owner = f.tensor(filter).buffer().get()}};
  }

  template <class T>
  void Compute(Frame& f) const {
    if (const auto product = HostProduct(f))
      return MultiplyWindows(f, *product, f.Write<float>(out));
    const int64_t k = f.dims(filter)[0];
    const int64_t n = f.dims(filter)[1];
    Gemm(f, f.dims(x)[0], n, k, Matrix(Windows<T>(f), k), Matrix(f.Read<T>(filter), n),
         f.Write<T>(out));
  }

  template <class T>
  void Backward(Frame& f) const {
    if (const auto product = HostProduct(f);
        product && TrySparseWindowGrads(f, *product, f.Read<float>(out.grad),
                                        f.Write<float>(x.grad), f.Write<float>(filter.grad))) {
      return;
    }
    const int64_t rows = f.dims(x)[0];
    const int64_t k = f.dims(filter)[0];
    const int64_t n = f.dims(filter)[1];
    const MatrixRef dout = Matrix(f.Read<T>(out.grad), n);
    T* windows = filter.grad ? Windows<T>(f) : f.Scratch<T>(DimMul(rows, k));
    if (filter.grad) Gemm(f, k, n, rows, Transposed(windows, k), dout, f.Write<T>(filter.grad));
    if (!x.grad && !padding.grad) return;
    Gemm(f, rows, k, n, dout, Transposed(f.Read<T>(filter), n), windows);
    if (x.grad)
      MergeRows(f, InvertSources(f, Sources(f, false), rows), f.dims(x)[1], windows,
                f.Write<T>(x.grad));
    if (!padding.grad) return;
    if (padding_rows() == 0)
      return f.context().Zero(f.Write<T>(padding.grad), f.numel(padding.grad));
    MergeRows(f, InvertSources(f, Sources(f, true), padding_rows()), f.dims(x)[1], windows,
              f.Write<T>(padding.grad));
  }
};

struct RowConv final : OperatorWithKernel {
  In x, filter;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("Out[t] = sum over j of X[t + j] * Filter[j], within each sequence.");
    s.Input("X", x, "[rows, width] with LoD, or [sequences, steps, width]").Grad().Saved();
    s.Input("Filter", filter, "[rows looked at, width]").Grad().Saved();
    s.Output("Out", out).Grad();
  }
  void InferShape(ShapeContext& c) const override {
    c.Require(x, c.rank(x) == 3 || (c.rank(x) == 2 && !c.lod(x).empty()),
              "must have rank 2 and LoD, or rank 3");
    c.RequireDims(filter, {kUnknown, c.dims(x).back()});
    c.SetLike(out, x);
  }
  int64_t Rows(const Frame& f) const { return f.dims(x).Product(0, f.rank(x) - 1); }
  template <class T>
  LookAhead<T> Along(Frame& f, int64_t direction, Slot from, Slot to) const {
    Offsets offsets = f.rank(x) == 2 ? f.lod(x).finest()
                                     : OffsetsFromLengths(std::vector(f.dims(x)[0], f.dims(x)[1]));
    const int64_t* here = f.context().Upload(offsets);
    return {f.dims(filter)[1],
            f.dims(filter)[0],
            direction,
            here,
            SegmentOfRows(f, here, std::ssize(offsets) - 1, Rows(f)),
            f.Read<T>(from),
            f.Read<T>(filter),
            f.Write<T>(to)};
  }
  template <class T>
  void Compute(Frame& f) const {
    ForEachRun(f, f.numel(x), Along<T>(f, 1, x, out), 2 * f.dims(filter)[0]);
  }
  template <class T>
  void Backward(Frame& f) const {
    const LookAhead<T> back = Along<T>(f, -1, out.grad, x.grad);
    if (x.grad) ForEachRun(f, f.numel(x), back, 2 * back.steps);
    if (!filter.grad) return;
    constexpr int64_t kBandRows = LookAheadFilterGrad<T>::kBandRows;
    const int64_t bands = (Rows(f) + kBandRows - 1) / kBandRows;
    T* sums = f.Scratch<T>(bands * f.numel(filter));
    ForEachRun(f, bands * f.numel(filter),
               LookAheadFilterGrad<T>{back.width, back.steps, Rows(f), back.offsets,
                                      back.sequence_of, f.Read<T>(x), f.Read<T>(out.grad), sums},
               kBandRows);
    SumRows(f, sums, bands, f.numel(filter), f.Write<T>(filter.grad));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<SequenceConv, float, double>("sequence_conv").With(Library::kOneDnn);
  r.Add<RowConv, float, double>("row_conv");
}

}  // namespace oarlock
