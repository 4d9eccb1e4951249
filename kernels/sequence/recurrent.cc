#include "kernels/sequence/recurrent.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "kernels/math/fold.h"
#include "kernels/math/gemm.h"
#include "kernels/math/packed.h"
#include "kernels/sequence/half_products.h"
#include "kernels/sequence/move_rows.h"
#include "kernels/simd/cell.h"

namespace oarlock {
namespace {

// For a single sequence, two threads pay from this many weights on, and all of them from that many.
constexpr int64_t kPairedWeights = 40000;
constexpr int64_t kCachedWeights = 1 << 19;

// A product and the pass that follows it. Going back, the pass comes first.
template <class T>
struct Stage {
  Cell<T> cell;
  T* source;  // [sequences, k]
  int64_t k;
  int64_t n;
  MatrixRef weight;  // [k, n], or [n, k] going back; its data may be null
  std::optional<PackedWeights> packed;
};

template <class T>
class Driver {
 public:
  // `grads` is null going forward.
  Driver(Context& context, const Sweep& sweep, const Recurrence<T>& layer,
         const RecurrenceGrads<T>* grads)
      : context_(context),
        sweep_(sweep),
        layer_(layer),
        grads_(grads),
        state_(layer.projection != nullptr ? layer.projected : layer.size),
        width_(BlocksOf(layer.kind) * layer.size),
        order_(context.Upload(sweep.order)),
        h_(Sorted(grads != nullptr ? grads->last_h : layer.h0, state_)),
        c_(layer.kind == CellKind::kLstm
               ? Sorted(grads != nullptr ? grads->last_c : layer.c0, layer.size)
               : nullptr) {}

  void Forward() {
    const std::vector<Stage<T>> stages = Stages(BaseCell(), nullptr);
    SuitsPair(stages) ? RunInPair(stages) : Run(stages);
    Unsort(h_, state_, layer_.last_h);
    Unsort(c_, layer_.size, layer_.last_c);
  }

  void Backward() {
    const RecurrenceGrads<T>& d = *grads_;
    const int64_t size = layer_.size;
    Cell<T> cell = BaseCell();
    cell.dhidden = d.hidden;
    cell.dcell = d.cell;
    cell.dx = RowGrads(d.x, width_);
    if (layer_.kind == CellKind::kGruResetAfter) cell.dproduct = RowGrads(nullptr, width_);
    if (d.peepholes != nullptr) cell.dpeepholes = Sorted(nullptr, 3 * size);
    if (d.bias != nullptr && layer_.kind == CellKind::kLstm) cell.dbias = Sorted(nullptr, width_);
    cell.h0 = Sorted(layer_.h0, state_);
    if (c_ != nullptr) cell.c0 = Sorted(layer_.c0, size);
    T* dprojected = layer_.projection != nullptr ? RowGrads(nullptr, state_) : nullptr;
    Run(Stages(cell, dprojected));

    Unsort(h_, state_, d.h0);
    Unsort(c_, size, d.c0);
    const T* dproduct = cell.dproduct != nullptr ? cell.dproduct : cell.dx;
    if (cell.dbias != nullptr) {
      SumRows<T>(context_, cell.dbias, sweep_.count(), width_, d.bias);
    } else if (d.bias != nullptr) {
      SumRows(context_, dproduct, sweep_.rows, width_, d.bias);
    }
    if (d.peepholes != nullptr)
      SumRows<T>(context_, cell.dpeepholes, sweep_.count(), 3 * size, d.peepholes);
    if (d.projection != nullptr) {
      Gemm(context_, size, state_, sweep_.rows, Transposed(layer_.inner, size),
           Matrix(dprojected, state_), d.projection);
    }
    if (d.weight != nullptr) WeightGrad(StatesBefore(cell.h0), dproduct);
  }

 private:
  T* PerSequence(int64_t width) { return context_.Scratch<T>(sweep_.count() * width); }

  // A row for each sequence, longest first; zeros if `rows` is null.
  T* Sorted(const T* rows, int64_t width) {
    T* sorted = PerSequence(width);
    rows != nullptr ? MoveRows(context_, {sweep_.count(), order_}, width * sizeof(T), rows, sorted)
                    : context_.Zero(sorted, sweep_.count() * width);
    return sorted;
  }

  void Unsort(const T* sorted, int64_t width, T* rows) {
    if (rows != nullptr)
      MoveRows(context_, {sweep_.count(), nullptr, order_}, width * sizeof(T), sorted, rows);
  }

  int64_t Steps() const { return std::reduce(sweep_.lengths.begin(), sweep_.lengths.end()); }

  // `given`, or else scratch memory, with zeros in the rows of no sequence.
  T* RowGrads(T* given, int64_t width) {
    T* grads = given != nullptr ? given : context_.Scratch<T>(sweep_.rows * width);
    if (Steps() < sweep_.rows) context_.Zero(grads, sweep_.rows * width);
    return grads;
  }

  Cell<T> BaseCell() const {
    return {.kind = layer_.kind,
            .options = layer_.options,
            .size = layer_.size,
            .blocks = BlocksOf(layer_.kind),
            .bias = layer_.bias,
            .peepholes = layer_.peepholes,
            .x_rows = layer_.x_rows,
            .rows = sweep_.rows,
            .x = layer_.x,
            .hidden = layer_.hidden,
            .cell = layer_.cell,
            .gates = layer_.gates,
            .h = h_,
            .c = c_};
  }

  // `weight` is [k, n].
  Stage<T> MakeStage(Cell<T> cell, T* source, int64_t k, int64_t n, MatrixRef weight) {
    const bool backward = grads_ != nullptr;
    if (weight.data == nullptr) return {cell, source, k, n};
    cell.product = PerSequence(n);
    weight.transposed ^= backward;
    Stage<T> stage{cell, source, k, n, weight};
    if (std::is_same_v<T, float> && context_.on_host())
      stage.packed.emplace(context_, weight, backward ? n : k, backward ? k : n);
    return stage;
  }

  // The part of the layer's weight that starts at `offset`, as a matrix [k, n].
  MatrixRef Weight(int64_t offset, int64_t k, int64_t n) const {
    return {layer_.weight + offset, layer_.weight_transposed ? k : n, layer_.weight_transposed, 0,
            layer_.weight_owner};
  }

  // In the order in which they run.
  std::vector<Stage<T>> Stages(Cell<T> cell, T* dprojected) {
    const int64_t size = layer_.size;
    std::vector<Stage<T>> stages;
    if (layer_.kind == CellKind::kGruGates) {
      cell.reset = layer_.inner;
      cell.reset_h = PerSequence(size);
      stages.push_back(MakeStage(cell, h_, size, 2 * size, Weight(0, size, 2 * size)));
      cell.kind = CellKind::kGruOutput;
      cell.gate_product = stages[0].cell.product;
      stages.push_back(
          MakeStage(cell, cell.reset_h, size, size, Weight(2 * size * size, size, size)));
    } else if (layer_.projection != nullptr) {
      const Cell<T> projecting{.options = layer_.projection_options,
                               .size = state_,
                               .hidden = cell.hidden,
                               .dhidden = cell.dhidden,
                               .dx = dprojected,
                               .h = h_};
      cell.hidden = layer_.inner;
      cell.dhidden = nullptr;
      cell.h = PerSequence(size);
      stages.push_back(MakeStage(cell, h_, state_, width_, Weight(0, state_, width_)));
      stages.push_back(
          MakeStage(projecting, cell.h, size, state_, Matrix(layer_.projection, state_)));
    } else {
      stages.push_back(MakeStage(cell, h_, size, width_, Weight(0, size, width_)));
    }
    if (grads_ != nullptr) std::ranges::reverse(stages);
    return stages;
  }

  void Pass(const CellStep<T>& step, int64_t count) {
    if constexpr (std::is_same_v<T, float>) {
      if (context_.on_host()) return RunCellStepOnLanes(step, count);
    }
    context_.ForEach(count * step.cell.size, RunCellStep<T>{step.cell.size, step}, 64);
  }

  // to = from * the stage's weight, or that added to it, for `count` sequences from `begin` on.
  void Product(const Stage<T>& stage, int64_t begin, int64_t count, int64_t step, bool accumulate,
               HalfProducts::Side* side) {
    const bool backward = grads_ != nullptr;
    const int64_t k = backward ? stage.n : stage.k;
    const int64_t n = backward ? stage.k : stage.n;
    const T* from = (backward ? stage.cell.product : stage.source) + begin * k;
    T* to = (backward ? stage.source : stage.cell.product) + begin * n;
    if constexpr (std::is_same_v<T, float>) {
      if (stage.packed) {
        const PackedProduct product{.rows = count,
                                    .a = from,
                                    .a_stride = k,
                                    .b = stage.packed->matrix(),
                                    .c = to,
                                    .c_stride = n,
                                    .epilogue = {.addend = accumulate ? to : nullptr},
                                    .backwards = step % 2 != 0};
        if (side != nullptr) return side->Multiply(product);
        // Threads are not woken at each step for weights that one core's cache holds.
        return k * n <= kCachedWeights ? MultiplyColumns(product, 0, n) : Multiply(product);
      }
    }
    Gemm(context_, count, n, k, Matrix(from, k), stage.weight, to, accumulate);
  }

  // Takes sequences [begin, end) through all their steps.
  void RunSequences(const std::vector<Stage<T>>& stages, const int64_t* first_rows, int64_t begin,
                    int64_t end, HalfProducts::Side* side = nullptr) {
    const bool backward = grads_ != nullptr;
    const std::span lengths = std::span(sweep_.lengths).subspan(begin, end - begin);
    const int64_t longest = lengths.empty() ? 0 : lengths[0];
    for (int64_t i = 0; i < longest; ++i) {
      const int64_t step = backward ? longest - 1 - i : i;
      const int64_t count =
          std::ranges::lower_bound(lengths, step, std::greater()) - lengths.begin();
      for (const Stage<T>& stage : stages) {
        const CellKind kind = stage.cell.kind;
        const bool multiplies = stage.weight.data != nullptr;
        if (!backward && multiplies) Product(stage, begin, count, step, false, side);
        Pass({stage.cell, backward, begin, first_rows, step, sweep_.stride}, count);
        if (backward && multiplies)
          Product(stage, begin, count, step,
                  kind == CellKind::kGruGates || kind == CellKind::kGruResetAfter, side);
      }
    }
  }

  bool SuitsPair(const std::vector<Stage<T>>& stages) const {
    static const bool kHasCores = AllowedCores() > 1;
    return kHasCores && stages[0].packed && sweep_.count() == 1 && sweep_.lengths[0] >= 16 &&
           Threads() > 1 && state_ * width_ >= kPairedWeights && state_ * width_ <= kCachedWeights;
  }

  // Both threads run every pass, each on states of its own, and only the first writes results.
  void RunInPair(const std::vector<Stage<T>>& stages) {
    Recurrence<T> silent = layer_;
    silent.hidden = silent.cell = silent.gates = silent.inner = nullptr;
    Driver shadow(context_, sweep_, silent, nullptr);
    const std::vector<Stage<T>> shadow_stages = shadow.Stages(shadow.BaseCell(), nullptr);
    HalfProducts(context_, std::max(width_, state_)).Run([&](int index, HalfProducts::Side* side) {
      RunSequences(index == 0 ? stages : shadow_stages, sweep_.first_rows.data(), 0, 1, side);
    });
  }

  void Run(const std::vector<Stage<T>>& stages) {
    const int64_t* first_rows = context_.Upload(sweep_.first_rows);
    const int64_t parts = context_.on_host() ? std::min<int64_t>(Threads(), sweep_.count()) : 1;
    if (parts <= 1) return RunSequences(stages, first_rows, 0, sweep_.count());
    // Each part has nearly the same number of steps. A product waits for its weights for as long as
    // four rows take, which the longest sequences pay for once the others have ended.
    int64_t alone = 0;
    for (int64_t i = 1; i < 4; ++i)
      alone += sweep_.lengths[0] - (i < sweep_.count() ? sweep_.lengths[i] : 0);
    const int64_t steps = Steps() + alone;
    std::vector<int64_t> cuts{0};
    for (int64_t sequence = 1, done = alone + sweep_.lengths[0]; sequence < sweep_.count();
         done += sweep_.lengths[sequence++]) {
      const int64_t part = std::ssize(cuts);
      if (part < parts && (2 * done + sweep_.lengths[sequence]) * parts >= 2 * steps * part)
        cuts.push_back(sequence);
    }
    cuts.resize(parts + 1, sweep_.count());
    ParallelFor(parts, steps / parts * width_ * (8 + state_ / 8), [&](int64_t begin, int64_t end) {
      RunSequences(stages, first_rows, cuts[begin], cuts[end]);
    });
  }

  // For each row, the state that its step started from.
  const T* StatesBefore(const T* h0) {
    std::vector<int64_t> before(sweep_.rows, -1);
    std::vector<int64_t> firsts;
    for (int64_t i = 0; i < sweep_.count() && sweep_.lengths[i] > 0; ++i) {
      int64_t row = firsts.emplace_back(sweep_.first_rows[i]);
      for (int64_t step = 1; step < sweep_.lengths[i]; ++step, row += sweep_.stride)
        before[row + sweep_.stride] = row;
    }
    T* states = context_.Scratch<T>(sweep_.rows * state_);
    MoveRows(context_, {sweep_.rows, context_.Upload(before)}, state_ * sizeof(T), layer_.hidden,
             states);
    MoveRows(context_, {std::ssize(firsts), nullptr, context_.Upload(firsts)}, state_ * sizeof(T),
             h0, states);
    return states;
  }

  void WeightGrad(const T* states, const T* dproduct) {
    const int64_t size = layer_.size;
    const int64_t rows = sweep_.rows;
    T* dweight = grads_->weight;
    const auto product = [&](const T* left, int64_t m, int64_t left_stride, const T* right,
                             int64_t n, int64_t right_stride, T* out) {
      WeightGradient(context_, {kTypeOf<T>, m, n, rows, Transposed(left, left_stride),
                                Matrix(right, right_stride), out, n});
    };
    if (layer_.weight_transposed)
      return product(dproduct, width_, width_, states, state_, state_, dweight);
    const bool split = layer_.kind == CellKind::kGruGates;
    product(states, state_, state_, dproduct, split ? 2 * size : width_, width_, dweight);
    if (split)
      product(layer_.inner, size, size, rows > 0 ? dproduct + 2 * size : nullptr, size, width_,
              dweight + 2 * size * size);
  }

  Context& context_;
  const Sweep& sweep_;
  const Recurrence<T>& layer_;
  const RecurrenceGrads<T>* grads_;
  int64_t state_;  // columns of h
  int64_t width_;  // columns of x
  const int64_t* order_;
  // The running states or, going back, their gradients.
  T* h_;
  T* c_;
};

}  // namespace

Sweep::Sweep(std::span<const int64_t> starts, std::span<const int64_t> lengths, int64_t stride,
             int64_t rows, bool reverse)
    : order(lengths.size()), stride(reverse ? -stride : stride), rows(rows) {
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return lengths[i]; });
  for (const int64_t i : order) {
    first_rows.push_back(starts[i] + (reverse ? (lengths[i] - 1) * stride : 0));
    this->lengths.push_back(lengths[i]);
  }
}

template <class T>
void Recur(Context& context, const Sweep& sweep, const Recurrence<T>& layer) {
  Driver<T>(context, sweep, layer, nullptr).Forward();
}

template <class T>
void RecurBackward(Context& context, const Sweep& sweep, const Recurrence<T>& layer,
                   const RecurrenceGrads<T>& grads) {
  // Gradients fade through the subnormals along a long sequence.
  const FlushSubnormals flush;
  Driver<T>(context, sweep, layer, &grads).Backward();
}

template void Recur(Context&, const Sweep&, const Recurrence<float>&);
template void Recur(Context&, const Sweep&, const Recurrence<double>&);
template void RecurBackward(Context&, const Sweep&, const Recurrence<float>&,
                            const RecurrenceGrads<float>&);
template void RecurBackward(Context&, const Sweep&, const Recurrence<double>&,
                            const RecurrenceGrads<double>&);

}  // namespace oarlock
