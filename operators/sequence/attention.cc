// Ops that weigh or rank the scores within a sequence.
#include <algorithm>
#include <numeric>

#include "framework/op/registry.h"
#include "kernels/math/activation.h"
#include "kernels/math/order.h"
#include "kernels/sequence/softmax.h"

namespace oarlock {
namespace {

struct SequenceSoftmax final : OperatorWithKernel {
  In x;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("Softmax over each of the finest sequences.");
    s.Ignore({"data_format"});
    s.Input("X", x, "[rows] or [rows, 1], with LoD").Grad();
    s.Output("Out", out).Grad().Saved();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireLoD(x);
    c.Require(x, Agree(c.dims(x).width(), 1), "must have one value in a row");
    c.SetLike(out, x);
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t count = f.lod(x).Sequences(-1);
    const int64_t cost = 4 + 2 * f.numel(x) / (count + 1);
    T* shares = f.Write<T>(out);
    f.ForEach(count, LessLargestOfSequence<T>{f.ReadOffsets(x), f.Read<T>(x), shares}, cost);
    Activate(f, {Activation::kExp}, shares, shares, f.numel(x));
    f.ForEach(count, OverSumOfSequence<T>{f.ReadOffsets(x), shares}, cost);
  }
  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const int64_t count = f.lod(x).Sequences(-1);
    f.ForEach(count,
              SoftmaxOfSequenceGrad<T>{f.ReadOffsets(x), f.Read<T>(out), f.Read<T>(out.grad),
                                       f.Write<T>(x.grad)},
              4 * f.numel(x) / (count + 1));
  }
};

struct SequenceTopkAvgPooling final : OperatorWithKernel {
  In x, row, column;
  Out out, positions;
  std::vector<int64_t> ks;
  int64_t channels;

  void Describe(Schema& s) override {
    s.Doc("For each row of each match matrix, the sum of its k largest values over k.");
    s.Attr("topks", ks, {1}, "the values of k").Required().AtLeast(1);
    s.Attr("channel_num", channels, 1).Required().AtLeast(1);
    s.Input("X", x, "each sequence holds [channel_num, rows, columns]").Grad();
    s.Input("ROW", row, "its LoD gives the rows of each matrix").ShapeOnly();
    s.Input("COLUMN", column, "its LoD gives the columns").ShapeOnly();
    s.Output("Out", out, "[rows of ROW, channel_num * number of ks]").Grad();
    s.Output("pos", positions, "the columns of the largest values, padded with -1")
        .Saved()
        .AnyType();
    Require(!ks.empty(), "attribute topks is empty");
  }
  void InferShape(ShapeContext& c) const override {
    for (const Slot slot : {x, row, column}) {
      c.Require(slot, c.lod(slot).levels() == 1, "must have one LoD level");
      c.Require(slot, Agree(c.lod(slot).Sequences(0), c.lod(x).Sequences(0)), "must have ",
                c.lod(x).Sequences(0), " sequences");
    }
    c.Require(x, Agree(c.dims(x).width(), 1), "must have one value in a row");
    for (int64_t i = 0; c.running() && i < c.lod(x).Sequences(0); ++i) {
      const int64_t size =
          Dims{channels, c.lod(row).RowRange(0, i).size(), c.lod(column).RowRange(0, i).size()}
              .numel();
      c.Require(x, c.lod(x).RowRange(0, i).size() == size, "must have ", size,
                " values in sequence ", i);
    }
    c.Set(out, c.dtype(x), {c.dims(row)[0], DimMul(channels, std::ssize(ks))}, c.lod(row));
    c.Set(positions, DataType::kInt32,
          {Dims{c.dims(row)[0], channels, std::ranges::max(ks)}.numel()});
  }
  // Calls visit(line of Out, first value in X, columns) for each row and channel.
  void ForEachLine(Frame& f, FunctionRef<void(int64_t, int64_t, int64_t)> visit) const {
    const int64_t count = f.lod(x).Sequences(0);
    ParallelFor(count, 16 * f.numel(x) / (count + 1), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const LoD::Range rows = f.lod(row).RowRange(0, i);
        const int64_t columns = f.lod(column).RowRange(0, i).size();
        for (int64_t line = 0; line < channels * rows.size(); ++line) {
          visit((rows.begin + line % rows.size()) * channels + line / rows.size(),
                f.lod(x)[0][i] + line * columns, columns);
        }
      }
    });
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t most = std::ranges::max(ks);
    auto* orders = f.Scratch<int64_t>(f.numel(x));
    auto* picks = f.Write<int32_t>(positions);
    T* means = f.Write<T>(out);
    ForEachLine(f, [&](int64_t line, int64_t first, int64_t columns) {
      const T* values = f.Read<T>(x) + first;
      int64_t* order = orders + first;
      const int64_t found = std::min(most, columns);
      FirstInLine(values, columns, found, order);
      std::fill(std::copy_n(order, found, picks + line * most), picks + (line + 1) * most, -1);
      for (size_t j = 0; j < ks.size(); ++j) {
        T sum = 0;
        for (int64_t n = 0; n < std::min(ks[j], found); ++n) sum += values[order[n]];
        means[line * ks.size() + j] = sum / static_cast<T>(ks[j]);
      }
    });
  }
  template <class T>
  void Backward(Frame& f) const {
    if (!x.grad) return;
    const int64_t most = std::ranges::max(ks);
    T* dx = f.Write<T>(x.grad);
    f.context().Zero(dx, f.numel(x));
    ForEachLine(f, [&](int64_t line, int64_t first, int64_t columns) {
      const int32_t* picks = f.Read<int32_t>(positions) + line * most;
      for (size_t j = 0; j < ks.size(); ++j) {
        const T share = f.Read<T>(out.grad)[line * ks.size() + j] / static_cast<T>(ks[j]);
        for (int64_t n = 0; n < ks[j] && picks[n] >= 0 && picks[n] < columns; ++n)
          dx[first + picks[n]] += share;
      }
    });
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<SequenceSoftmax, float, double>("sequence_softmax");
  r.Add<SequenceTopkAvgPooling, float, double>("sequence_topk_avg_pooling").HostOnly();
}

}  // namespace oarlock
