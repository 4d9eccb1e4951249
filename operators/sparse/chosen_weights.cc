// Products whose weights depend on a row's place: its rank in a page, or its slot.
#include <numeric>

#include "framework/op/registry.h"
#include "kernels/math/gemm.h"
#include "kernels/sequence/move_rows.h"
#include "kernels/sparse/group_ids.h"
#include "kernels/tensor/fill.h"

namespace oarlock {
namespace {

// The chosen rows of `from`, in scratch memory.
template <class T>
const T* Gathered(Frame& f, Slot from, const int64_t* rows, int64_t count) {
  const int64_t width = f.dims(from)[1];
  T* to = f.Scratch<T>(count * width);
  MoveRows(f, {.count = count, .from_rows = rows}, width * sizeof(T), f.ReadBytes(from), to);
  return to;
}

struct RankAttention final : OperatorWithKernel {
  In x, offsets, weights;
  Out out, peer_features, own_rank;
  int64_t ranks;

  // Each (row, peer), sorted by weight block, so that a block takes one product.
  struct Pairs {
    Offsets starts;
    const int64_t* rows;
    const int64_t* peers;

    int64_t count() const { return starts.back(); }
  };

  void Describe(Schema& s) override {
    s.Doc("For each row, the sum of its peers' features times the weights for the two ranks.");
    s.Input("X", x, "[rows, D]").Grad().Saved();
    s.Input(
         "RankOffset", offsets,
         "[rows, 2 MaxRank + 1]: the row's rank, then each peer's rank and row; below 1 is no rank")
        .Host()
        .Saved();
    s.Input("RankParam", weights, "[MaxRank * MaxRank * D, K], by own rank, then the peer's")
        .Grad()
        .Saved();
    s.Output("Out", out, "[rows, K]; zeros for a row with no rank").Grad();
    s.Output("InputHelp", peer_features, "[rows, MaxRank * D]: the peers' features").Optional();
    s.Output("InsRank", own_rank, "[rows, 1]: the first column of RankOffset").Optional();
    s.Attr("MaxRank", ranks, 3).Within(1, 1024);
    s.Ignore({"MaxSize", "EnableInputBp", "ParamHelp"});
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 2);
    const int64_t rows = c.dims(x)[0];
    const int64_t width = DimMul(ranks, c.dims(x)[1]);
    c.RequireDims(offsets, {rows, 2 * ranks + 1});
    c.Require(offsets, !IsFloat(c.dtype(offsets)), "must hold integers");
    c.RequireDims(weights, {DimMul(ranks, width), kUnknown});
    c.Set(out, c.dtype(x), {rows, c.dims(weights)[1]}, c.lod(x));
    c.Set(peer_features, c.dtype(x), {rows, width});
    c.Set(own_rank, c.dtype(x), {rows, 1});
  }

  // Calls visit(row, the peer's place in the row's list, the peer's row, weight block).
  template <class Visit>
  void ForPairs(const Frame& f, const std::vector<int64_t>& table, const Visit& visit) const {
    const int64_t rows = f.dims(x)[0];
    const auto checked = [&](int64_t at, int64_t low, int64_t high) {
      if (table[at] < low || table[at] >= high) [[unlikely]] {
        Fail(f.NameOf(offsets), " holds ", table[at], " at position ", at, ", which is outside [",
             low, ", ", high, ')');
      }
      return table[at] - low;
    };
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t first = row * (2 * ranks + 1);
      if (table[first] < 1) continue;
      const int64_t own = checked(first, 1, ranks + 1);
      for (int64_t place = 0; place < ranks; ++place) {
        const int64_t at = first + 2 * place + 1;
        if (table[at] < 1) continue;
        const int64_t block = own * ranks + checked(at, 1, ranks + 1);
        visit(row, place, checked(at + 1, 0, rows), block);
      }
    }
  }

  Pairs SortPairs(Frame& f, const std::vector<int64_t>& table) const {
    Offsets starts(ranks * ranks + 1);
    ForPairs(f, table, [&](int64_t, int64_t, int64_t, int64_t block) { ++starts[block + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    Offsets next = starts;
    std::vector<int64_t> rows(starts.back());
    std::vector<int64_t> peers(starts.back());
    ForPairs(f, table, [&](int64_t row, int64_t, int64_t peer, int64_t block) {
      rows[next[block]] = row;
      peers[next[block]++] = peer;
    });
    return {std::move(starts), f.context().Upload(rows), f.context().Upload(peers)};
  }

  // Sets each row of `to` to the sum over its pairs of a row of `from` times the pair's weights.
  template <class T>
  void SumProducts(Frame& f, const Pairs& pairs, const T* from, bool transposed, Slot to) const {
    const int64_t d = f.dims(x)[1];
    const int64_t k = f.dims(weights)[1];
    const int64_t in = transposed ? k : d;
    const int64_t width = transposed ? d : k;
    T* products = f.Scratch<T>(pairs.count() * width);
    for (int64_t block = 0; block < ranks * ranks; ++block) {
      const int64_t first = pairs.starts[block];
      Gemm(f, pairs.starts[block + 1] - first, width, in, Matrix(from + first * in, in),
           {f.Read<T>(weights) + block * d * k, k, transposed}, products + first * width);
    }
    f.context().Zero(f.Write<T>(to), f.numel(to));
    ScatterAddRows<T>(f, transposed ? pairs.peers : pairs.rows, pairs.count(), width, products,
                      f.Write<T>(to));
  }

  template <class T>
  void Compute(Frame& f) const {
    const auto table = f.Fetch<int64_t>(offsets);
    const Pairs pairs = SortPairs(f, table);
    SumProducts(f, pairs, Gathered<T>(f, x, pairs.peers, pairs.count()), false, out);
    const int64_t rows = f.dims(x)[0];
    if (peer_features) {
      std::vector<int64_t> peers(rows * ranks, -1);
      ForPairs(f, table, [&](int64_t row, int64_t place, int64_t peer, int64_t) {
        peers[row * ranks + place] = peer;
      });
      MoveRows(f, {.count = rows * ranks, .from_rows = f.context().Upload(peers)},
               f.dims(x)[1] * sizeof(T), f.ReadBytes(x), f.WriteBytes(peer_features));
    }
    if (own_rank) {
      std::vector<T> own(rows);
      for (int64_t row = 0; row < rows; ++row) own[row] = table[row * (2 * ranks + 1)];
      f.context().UploadBytes(f.WriteBytes(own_rank), own.data(), rows * sizeof(T));
    }
  }

  template <class T>
  void Backward(Frame& f) const {
    const Pairs pairs = SortPairs(f, f.Fetch<int64_t>(offsets));
    const T* grads = Gathered<T>(f, out.grad, pairs.rows, pairs.count());
    if (x.grad) SumProducts(f, pairs, grads, true, x.grad);
    if (!weights.grad) return;
    const T* features = Gathered<T>(f, x, pairs.peers, pairs.count());
    const int64_t d = f.dims(x)[1];
    const int64_t k = f.dims(weights)[1];
    for (int64_t block = 0; block < ranks * ranks; ++block) {
      const int64_t first = pairs.starts[block];
      Gemm(f, d, k, pairs.starts[block + 1] - first, Transposed(features + first * d, d),
           Matrix(grads + first * k, k), f.Write<T>(weights.grad) + block * d * k);
    }
  }
};

struct BatchFc final : OperatorWithKernel {
  In x, weights, bias;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("A dense layer for each slot: Out[s] = Input[s] * W[s] + Bias[s].");
    s.Input("Input", x, "[slots, rows, D]").Grad().Saved();
    s.Input("W", weights, "[slots, D, K]").Grad().Saved();
    s.Input("Bias", bias, "[slots, K]").Grad().Saved();
    s.Output("Out", out, "[slots, rows, K]").Grad();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 3);
    c.RequireDims(weights, {c.dims(x)[0], c.dims(x)[2], kUnknown});
    c.RequireDims(bias, {c.dims(x)[0], c.dims(weights)[2]});
    c.Set(out, c.dtype(x), c.dims(x).With(2, c.dims(weights)[2]), c.lod(x));
  }

  static MatrixRef Stack(const Frame& f, Slot slot, bool transposed = false) {
    return {f.ReadBytes(slot), f.dims(slot).back(), transposed, f.dims(slot).width()};
  }
  // One matrix of `to` for each slot, each of `m` rows.
  void Multiply(Frame& f, int64_t m, int64_t k, MatrixRef a, MatrixRef b, Slot to,
                bool accumulate = false) const {
    if (!to) return;
    const int64_t n = f.dims(to).back();
    Gemm(f, {f.dtype(x), m, n, k, a, b, f.WriteBytes(to), n, m * n, f.dims(x)[0], 1, accumulate});
  }
  template <class T>
  const T* Ones(Frame& f) const {
    T* ones = f.Scratch<T>(f.dims(x)[1]);
    Fill(f, ones, f.dims(x)[1], 1);
    return ones;
  }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t rows = f.dims(x)[1];
    Multiply(f, rows, 1, Matrix(Ones<T>(f), 1), Stack(f, bias), out);
    Multiply(f, rows, f.dims(x)[2], Stack(f, x), Stack(f, weights), out, true);
  }
  template <class T>
  void Backward(Frame& f) const {
    const int64_t rows = f.dims(x)[1];
    const MatrixRef dout = Stack(f, out.grad);
    Multiply(f, rows, f.dims(weights)[2], dout, Stack(f, weights, true), x.grad);
    Multiply(f, f.dims(x)[2], rows, Stack(f, x, true), dout, weights.grad);
    Multiply(f, 1, rows, Matrix(Ones<T>(f), rows), dout, bias.grad);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<RankAttention, float, double>("rank_attention").With(Library::kOneDnn);
  r.Add<BatchFc, float, double>("batch_fc").With(Library::kOneDnn);
}

}  // namespace oarlock
