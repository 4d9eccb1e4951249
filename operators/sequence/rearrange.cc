// Sequence ops that only move rows. Each lists where its output rows come from.
#include <algorithm>
#include <numeric>

#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "kernels/sequence/move_rows.h"

namespace oarlock {
namespace {

using Rows = std::vector<int64_t>;

void AppendRange(Rows& rows, int64_t begin, int64_t end) {
  for (int64_t row = begin; row < end; ++row) rows.push_back(row);
}

struct RowPicker : OperatorWithKernel {
  In x, padding;
  Out out;

  // For each row of Out, the row of X, or -1 for padding.
  virtual Rows Sources(Frame& f) const = 0;
  // The leading axes of X that number its rows.
  virtual int RowAxes() const { return 1; }

  int64_t Width(const Frame& f) const { return f.dims(x).Product(RowAxes(), f.rank(x)); }
  void Pick(Frame& f) const {
    const Rows sources = Sources(f);
    MoveRows(f,
             {std::ssize(sources), f.context().Upload(sources), nullptr, f.ReadBytes(padding),
              padding ? f.tensor(padding).bytes() : 0},
             Width(f) * SizeOf(f.dtype(x)), f.ReadBytes(x), f.WriteBytes(out));
  }
  template <class T>
  void AddBack(Frame& f) const {
    if (!x.grad) return;
    const IdGroups users = InvertSources(f, Sources(f), f.dims(x).Product(0, RowAxes()));
    MergeRows(f, users, Width(f), f.Read<T>(out.grad), f.Write<T>(x.grad));
  }
};

// Gives a RowPicker its two kernels.
template <class Picker>
struct WithKernels final : Picker {
  void Compute(Frame& f) const { this->Pick(f); }
  template <class T>
  void Backward(Frame& f) const {
    this->template AddBack<T>(f);
  }
};

struct SequenceReverse final : RowPicker {
  void Describe(Schema& s) override {
    s.Doc("Reverses the rows of each of the finest sequences.");
    s.Input("X", x, "with LoD").Grad();
    s.Output("Y", out).Grad();
    s.GradientOps([](const OpDesc& op, GradientBuilder& builder) {
      builder.Emit({op.type,
                    {{"X", {GradName(op.OnlyOutput("Y"))}}},
                    {{"Y", {GradName(op.OnlyInput("X"))}}}});
    });
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireLoD(x);
    c.SetLike(out, x);
  }
  Rows Sources(Frame& f) const override {
    const Offsets& offsets = f.lod(x).finest();
    Rows rows(offsets.back());
    for (size_t i = 1; i < offsets.size(); ++i)
      std::iota(rows.rend() - offsets[i], rows.rend() - offsets[i - 1], offsets[i - 1]);
    return rows;
  }
  void Compute(Frame& f) const { Pick(f); }
};

struct SequenceExpand : RowPicker {
  In y;
  int level;

  void Describe(Schema& s) override {
    s.Doc(
        "Repeats each sequence of X, or each row if it has no LoD, by the lengths of a level of "
        "Y.");
    s.Attr("ref_level", level, -1, "the level of Y; -1 for the finest").AtLeast(-1);
    s.Input("X", x, "with at most one LoD level").Grad();
    s.Input("Y", y, "with LoD").ShapeOnly();
    s.Output("Out", out, "has LoD if X has").Grad();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    c.Require(x, c.lod(x).levels() <= 1, "must have at most one LoD level");
    c.RequireLoD(y);
    c.Require(y, level < c.lod(y).levels(), "must have LoD level ", level);
    const bool ragged = !c.lod(x).empty();
    const int64_t count = c.lod(y).Sequences(level);
    c.Require(x, Agree(ragged ? c.lod(x).Sequences(0) : c.dims(x)[0], count), "must have ", count,
              ragged ? " sequences" : " rows");
    if (!c.running())
      return c.Set(out, c.dtype(x), c.dims(x).With(0, kUnknown), ragged ? LoD::Unknown(1) : LoD());
    const Offsets& repeats = c.lod(y)[level];
    if (!ragged) return c.Set(out, c.dtype(x), c.dims(x).With(0, repeats.back()));
    const Offsets& from = c.lod(x)[0];
    Offsets offsets{0};
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t n = repeats[i]; n < repeats[i + 1]; ++n)
        offsets.push_back(offsets.back() + from[i + 1] - from[i]);
    }
    const Dims dims = c.dims(x).With(0, offsets.back());
    c.Set(out, c.dtype(x), dims, LoD::OneLevel(std::move(offsets)));
  }
  static Rows Repeated(const Offsets& repeats, const LoD& units) {
    Rows rows;
    rows.reserve(repeats.back());
    for (int64_t i = 0; i + 1 < std::ssize(repeats); ++i) {
      const auto [begin, end] = units.empty() ? LoD::Range{i, i + 1} : units.RowRange(0, i);
      for (int64_t n = repeats[i]; n < repeats[i + 1]; ++n) AppendRange(rows, begin, end);
    }
    return rows;
  }
  Rows Sources(Frame& f) const override { return Repeated(f.lod(y)[level], f.lod(x)); }
};

struct SequenceExpandAs : RowPicker {
  In y;

  void Describe(Schema& s) override {
    s.Doc("Repeats row i of X to the length of sequence i of Y.");
    s.Input("X", x).Grad();
    s.Input("Y", y, "with LoD").ShapeOnly();
    s.Output("Out", out, "with the LoD of Y").Grad();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 1);
    c.RequireLoD(y);
    c.RequireDims(x, c.dims(x).With(0, c.lod(y).Sequences(-1)));
    c.Set(out, c.dtype(x), c.dims(x).With(0, c.dims(y)[0]), c.lod(y));
  }
  Rows Sources(Frame& f) const override { return SequenceExpand::Repeated(f.lod(y).finest(), {}); }
};

struct SequenceSlice : RowPicker {
  In offset, length;

  void Describe(Schema& s) override {
    s.Doc("Takes one run of rows from each of the finest sequences.");
    s.Input("X", x, "with LoD").Grad();
    s.Input("Offset", offset, "where each run starts in its sequence").Host().Saved();
    s.Input("Length", length, "the rows in each run").Host().Saved();
    s.Output("Out", out).Grad();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireLoD(x);
    const LoD& lod = c.lod(x);
    c.RequireNumel(offset, lod.Sequences(-1));
    c.RequireNumel(length, lod.Sequences(-1));
    if (!c.running())
      return c.Set(out, c.dtype(x), c.dims(x).With(0, kUnknown), LoD::Unknown(lod.levels()));
    const Rows starts = c.tensor(offset).ToVector<int64_t>();
    const Rows lengths = c.tensor(length).ToVector<int64_t>();
    for (size_t i = 0; i < starts.size(); ++i) {
      const int64_t has = lod.finest()[i + 1] - lod.finest()[i];
      if (starts[i] >= 0 && lengths[i] >= 0 && lengths[i] <= has - starts[i]) continue;
      Fail(c.NameOf(offset), " and ", c.NameOf(length), " hold ", starts[i], " and ", lengths[i],
           " at position ", i, ", which is outside a sequence of length ", has);
    }
    std::vector<Offsets> levels = lod.ToVectors();
    levels.back() = OffsetsFromLengths(lengths);
    const Dims dims = c.dims(x).With(0, levels.back().back());
    c.Set(out, c.dtype(x), dims, LoD(std::move(levels)));
  }
  Rows Sources(Frame& f) const override {
    const Rows starts = f.Fetch<int64_t>(offset);
    const Rows lengths = f.Fetch<int64_t>(length);
    const Offsets& offsets = f.lod(x).finest();
    Rows rows;
    for (size_t i = 0; i < starts.size(); ++i)
      AppendRange(rows, offsets[i] + starts[i], offsets[i] + starts[i] + lengths[i]);
    return rows;
  }
};

struct SequencePad final : RowPicker {
  Out length;
  int64_t padded;

  void Describe(Schema& s) override {
    s.Doc("Pads the finest sequences to one length.");
    s.Attr("padded_length", padded, -1, "-1 for that of the longest").AtLeast(-1);
    s.Input("X", x, "[rows, ...], with LoD").Grad();
    s.Input("PadValue", padding, "one value, or one row");
    s.Output("Out", out, "[sequences, padded length, ...]").Grad();
    s.Output("Length", length, "int64 [sequences]").Optional().AnyType();
  }
  Dims PaddedDims(const ShapeContext& c) const {
    c.RequireLoD(x);
    int64_t longest = kUnknown;
    if (c.running()) {
      const Offsets& offsets = c.lod(x).finest();
      longest = 0;
      for (size_t i = 1; i < offsets.size(); ++i)
        longest = std::max(longest, offsets[i] - offsets[i - 1]);
    }
    c.Require(x, padded < 0 || longest <= padded,
              "must have no sequence longer than padded_length ", padded);
    return Dims{c.lod(x).Sequences(-1), Known(padded, longest)}.Concat(
        c.dims(x).Slice(1, c.rank(x)));
  }
  void InferShape(ShapeContext& c) const override {
    const Dims dims = PaddedDims(c);
    if (c.numel(padding) != 1) c.RequireNumel(padding, c.dims(x).width());
    c.Set(out, c.dtype(x), dims);
    c.Set(length, DataType::kInt64, {dims[0]});
  }
  void InferGradShape(ShapeContext& c) const override {
    c.RequireDims(out.grad, PaddedDims(c));
    c.SetLike(x.grad, x);
  }
  Rows Sources(Frame& f) const override {
    const Offsets& offsets = f.lod(x).finest();
    const int64_t steps = f.dims(is_gradient() ? out.grad : out)[1];
    Rows rows;
    for (size_t i = 1; i < offsets.size(); ++i) {
      AppendRange(rows, offsets[i - 1], offsets[i]);
      rows.resize(i * steps, -1);
    }
    return rows;
  }
  void Compute(Frame& f) const {
    Pick(f);
    if (!length) return;
    f.context().UploadBytes(f.WriteBytes(length), LengthsFromOffsets(f.lod(x).finest()).data(),
                            f.tensor(length).bytes());
  }
  template <class T>
  void Backward(Frame& f) const {
    AddBack<T>(f);
  }
};

struct SequenceUnpad : RowPicker {
  In length;

  void Describe(Schema& s) override {
    s.Doc("Drops the padding of each sequence.");
    s.Input("X", x, "[sequences, padded length, ...]").Grad();
    s.Input("Length", length, "[sequences]").Host();
    s.Output("Out", out, "[rows, ...], with LoD").Grad();
  }
  int RowAxes() const override { return 2; }
  // Paddle's gradient op has them only as the LoD of Out@GRAD.
  Rows Lengths(const ShapeContext& c) const {
    return length ? c.tensor(length).ToVector<int64_t>()
                  : LengthsFromOffsets(c.lod(out.grad).finest());
  }
  std::pair<Dims, LoD> Unpadded(const ShapeContext& c) const {
    c.RequireRankAtLeast(x, 2);
    c.RequireNumel(length, c.dims(x)[0]);
    const Dims dims =
        Dims{kUnknown}.Concat(c.rank(x) == 2 ? Dims{1} : c.dims(x).Slice(2, c.rank(x)));
    if (!c.running()) return {dims, LoD::Unknown(1)};
    if (!length) c.RequireLoD(out.grad);
    const Rows lengths = Lengths(c);
    c.RequireDims(x, c.dims(x).With(0, std::ssize(lengths)));
    for (size_t i = 0; i < lengths.size(); ++i) {
      if (lengths[i] >= 0 && lengths[i] <= c.dims(x)[1]) continue;
      Fail(c.NameOf(length ? length : out.grad), " holds the length ", lengths[i], " at position ",
           i, ", which is outside [0, ", c.dims(x)[1], ']');
    }
    const LoD lod = LoD::OneLevel(OffsetsFromLengths(lengths));
    return {dims.With(0, lod.rows()), lod};
  }
  void InferShape(ShapeContext& c) const override {
    const auto [dims, lod] = Unpadded(c);
    c.Set(out, c.dtype(x), dims, lod);
  }
  void InferGradShape(ShapeContext& c) const override {
    c.RequireDims(out.grad, Unpadded(c).first);
    c.SetLike(x.grad, x);
  }
  Rows Sources(Frame& f) const override {
    Rows rows;
    int64_t begin = 0;
    for (const int64_t count : Lengths(f)) {
      AppendRange(rows, begin, begin + count);
      begin += f.dims(x)[1];
    }
    return rows;
  }
};

struct SequenceConcat final : OperatorWithKernel {
  InList xs;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("Sequence i of Out is sequence i of each input in turn.");
    s.Input("X", xs, "with one LoD level, and as many sequences each").Grad();
    s.Output("Out", out).Grad();
  }
  void InferShape(ShapeContext& c) const override {
    Offsets offsets;
    int64_t rows = 0;
    for (const Slot x : xs) {
      c.Require(x, c.lod(x).levels() == 1, "must have one LoD level");
      const int64_t count = c.lod(xs[0]).Sequences(0);
      c.Require(x, Agree(c.lod(x).Sequences(0), count), "must have ", count, " sequences");
      c.Require(x, Agree(c.dims(x).width(), c.dims(xs[0]).width()), "must have rows of ",
                c.dims(xs[0]).width(), " elements");
      rows = DimAdd(rows, c.dims(x)[0]);
      if (!c.running()) continue;
      offsets.resize(count + 1);
      std::ranges::transform(offsets, c.lod(x)[0], offsets.begin(), std::plus());
    }
    c.Set(out, c.dtype(xs[0]), c.dims(xs[0]).With(0, rows),
          c.running() ? LoD::OneLevel(offsets) : LoD::Unknown(1));
  }
  // Calls move(input, its rows in Out, bytes in a row) for each input.
  void ForEachInput(Frame& f, FunctionRef<void(const Port&, const int64_t*, int64_t)> move) const {
    std::vector<Rows> places(xs.size());
    int64_t next = 0;
    for (int64_t sequence = 0; sequence < f.lod(xs[0]).Sequences(0); ++sequence) {
      for (size_t i = 0; i < xs.size(); ++i) {
        const int64_t count = f.lod(xs[i]).RowRange(0, sequence).size();
        AppendRange(places[i], next, next + count);
        next += count;
      }
    }
    for (size_t i = 0; i < xs.size(); ++i)
      move(xs[i], f.context().Upload(places[i]), f.dims(xs[i]).width() * SizeOf(f.dtype(xs[i])));
  }
  void Compute(Frame& f) const {
    ForEachInput(f, [&](const Port& x, const int64_t* places, int64_t row_bytes) {
      MoveRows(f, {f.dims(x)[0], nullptr, places}, row_bytes, f.ReadBytes(x), f.WriteBytes(out));
    });
  }
  void InferGradShape(ShapeContext& c) const override {
    OperatorWithKernel::InferGradShape(c);
    for (const Port& x : xs) c.Set(x.grad, c.dtype(out.grad), c.dims(x), c.lod(x));
  }
  void Backward(Frame& f) const {
    ForEachInput(f, [&](const Port& x, const int64_t* places, int64_t) {
      if (!x.grad) return;
      MoveRows(f, {f.dims(x)[0], places}, f.dims(x).width() * SizeOf(f.dtype(x.grad)),
               f.ReadBytes(out.grad), f.WriteBytes(x.grad));
    });
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<SequenceReverse>("sequence_reverse");
  r.Add<WithKernels<SequenceExpand>>("sequence_expand");
  r.Add<WithKernels<SequenceExpandAs>>("sequence_expand_as");
  r.Add<WithKernels<SequenceSlice>>("sequence_slice");
  r.Add<SequencePad>("sequence_pad");
  r.Add<WithKernels<SequenceUnpad>>("sequence_unpad");
  r.Add<SequenceConcat>("sequence_concat");
}

}  // namespace oarlock
