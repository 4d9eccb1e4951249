#include <numeric>

#include "framework/op/registry.h"
#include "kernels/math/fold.h"
#include "kernels/math/gemm.h"
#include "kernels/sequence/layer_dropout.h"
#include "kernels/sequence/recurrent.h"
#include "kernels/tensor/strided_copy.h"

namespace oarlock {
namespace {

// A unit is one direction of one layer. Reserve holds, for each layer, the hidden states, gates and
// cells of each of its units, and then its output.
struct Rnn final : OperatorWithKernel {
  enum class Mode : uint8_t { kLstm, kGru, kRelu, kTanh };

  In x, lengths;
  InList initial, weights;
  Out out, reserve, mask;
  OutList last;
  Mode mode;
  int64_t size, layers, seed;
  float dropped;
  bool bidirectional, testing;

  void Describe(Schema& s) override {
    s.Doc("A stack of LSTM, GRU or plain recurrent layers over padded sequences.");
    s.Choice("mode", mode, {"LSTM", "GRU", "RNN_RELU", "RNN_TANH"}, "RNN_TANH");
    s.Attr("hidden_size", size, 100).Within(1, 1 << 24);
    s.Attr("num_layers", layers, 1).Within(1, 1 << 16);
    s.Attr("is_bidirec", bidirectional, false);
    s.Attr("dropout_prob", dropped, 0, "between layers, when training").Within(0, 1);
    s.Attr("is_test", testing, false);
    s.Attr("seed", seed, 0);
    if (dropped > 0 && !testing) s.Random();
    s.Ignore({"input_size"});
    s.Input("Input", x, "[steps, batch, width]").Grad().Saved();
    s.Input("PreState", initial, "h and, for an LSTM, c: [layers * directions, batch, hidden_size]")
        .Grad()
        .Saved();
    s.Input("WeightList", weights,
            "the input and hidden weights of each layer and direction, then their biases")
        .Grad()
        .Saved();
    s.Input("SequenceLength", lengths, "[batch]; later steps give 0 and keep the state")
        .Optional()
        .Host();
    s.Output("Out", out, "[steps, batch, directions * hidden_size]").Grad();
    s.Output("State", last, "like PreState").Optional().Grad();
    s.Output("Reserve", reserve, "for the gradient").Optional().Saved();
    s.Output("DropoutState", mask, "for the gradient").Optional().Saved().AnyType();
  }

  CellKind kind() const {
    return mode == Mode::kLstm  ? CellKind::kLstm
           : mode == Mode::kGru ? CellKind::kGruResetAfter
                                : CellKind::kPlain;
  }
  int64_t directions() const { return bidirectional ? 2 : 1; }
  int64_t units() const { return layers * directions(); }
  int64_t width() const { return BlocksOf(kind()) * size; }
  int64_t output_width() const { return directions() * size; }
  bool drops() const { return dropped > 0 && !testing && layers > 1; }
  int64_t unit_blocks() const { return mode == Mode::kLstm ? 6 : mode == Mode::kGru ? 5 : 1; }
  int64_t layer_columns() const { return (unit_blocks() + 1) * output_width(); }
  int64_t Rows(const ShapeContext& c) const { return c.dims(x).Product(0, 2); }
  int64_t InputWidth(const ShapeContext& c, int64_t layer) const {
    return layer == 0 ? c.dims(x)[2] : output_width();
  }
  const Port& InputWeight(int64_t unit) const { return weights[2 * unit]; }
  const Port& HiddenWeight(int64_t unit) const { return weights[2 * unit + 1]; }
  const Port& InputBias(int64_t unit) const { return weights[2 * (units() + unit)]; }
  const Port& HiddenBias(int64_t unit) const { return weights[2 * (units() + unit) + 1]; }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 3);
    const int64_t batch = c.dims(x)[1];
    const size_t states = mode == Mode::kLstm ? 2 : 1;
    Require(initial.size() == states, "input PreState must have ", states, " variables, but has ",
            initial.size());
    Require(last.size() <= states, "output State must have ", states, " variables, but has ",
            last.size());
    Require(weights.size() == 4 * units(), "input WeightList must have ", 4 * units(),
            " variables, but has ", weights.size());
    for (int64_t unit = 0; unit < units(); ++unit) {
      c.RequireDims(InputWeight(unit), {width(), InputWidth(c, unit / directions())});
      c.RequireDims(HiddenWeight(unit), {width(), size});
      c.RequireNumel(InputBias(unit), width());
      c.RequireNumel(HiddenBias(unit), width());
    }
    c.RequireNumel(lengths, batch);
    for (const Slot state : initial) c.RequireDims(state, {units(), batch, size});
    for (const Slot state : last) c.Set(state, c.dtype(x), {units(), batch, size});
    c.Set(out, c.dtype(x), c.dims(x).With(2, output_width()));
    c.Set(reserve, c.dtype(x), {layers, DimMul(Rows(c), layer_columns())});
    c.Set(mask, DataType::kUInt8, {drops() ? layers - 1 : 0, Rows(c), output_width()});
  }

  // One for each direction.
  std::vector<Sweep> Sweeps(const Frame& f) const {
    const int64_t steps = f.dims(x)[0];
    const int64_t batch = f.dims(x)[1];
    const std::vector<int64_t> counts =
        lengths ? f.Fetch<int64_t>(lengths) : std::vector(batch, steps);
    std::vector<int64_t> starts(batch);
    for (int64_t i = 0; i < batch; ++i) {
      starts[i] = i;
      if (counts[i] >= 0 && counts[i] <= steps) continue;
      Fail(f.NameOf(lengths), " holds ", counts[i], " at position ", i, ", which is outside [0, ",
           steps, ']');
    }
    std::vector<Sweep> sweeps{{starts, counts, batch, Rows(f), false}};
    if (bidirectional) sweeps.emplace_back(starts, counts, batch, Rows(f), true);
    return sweeps;
  }

  // A unit's part of a state or of its gradient.
  template <class T>
  T* PartOf(const Frame& f, T* states, int64_t unit) const {
    return states != nullptr ? states + unit * f.dims(x)[1] * size : nullptr;
  }
  Port Last(size_t i) const { return i < last.size() ? last[i] : Port(); }
  Port InitialCell() const { return mode == Mode::kLstm ? initial[1] : Port(); }

  template <class T>
  Recurrence<T> Unit(const Frame& f, int64_t unit, T* saved) const {
    const int64_t block = Rows(f) * size;
    Recurrence<T> layer{
        .kind = kind(),
        .options = {.candidate = mode == Mode::kRelu ? GateFunction::kRelu : GateFunction::kTanh,
                    .update_keeps = true,
                    .candidate_block = 2,
                    .input_block = 0,
                    .forget_block = 1,
                    .output_block = 3},
        .size = size,
        .bias = f.Read<T>(HiddenBias(unit)),
        .weight = f.Read<T>(HiddenWeight(unit)),
        .weight_transposed = true,
        .weight_owner = f.tensor(HiddenWeight(unit)).buffer().get(),
        .h0 = PartOf(f, f.Read<T>(initial[0]), unit),
        .c0 = PartOf(f, f.Read<T>(InitialCell()), unit)};
    if (saved == nullptr) return layer;
    layer.hidden = saved + unit / directions() * Rows(f) * layer_columns() +
                   unit % directions() * unit_blocks() * block;
    if (unit_blocks() > 1) layer.gates = layer.hidden + block;
    if (mode == Mode::kLstm) layer.cell = layer.hidden + 5 * block;
    return layer;
  }

  template <class T>
  T* OutputOf(const Frame& f, int64_t layer, T* saved) const {
    return saved + Rows(f) * ((layer + 1) * layer_columns() - output_width());
  }

  template <class T>
  void Drop(Frame& f, const uint8_t* masks, int64_t layer, T* values) const {
    const int64_t count = Rows(f) * output_width();
    if (drops())
      f.ForEach(count, ApplyLayerMask<T>{1 / (1 - T{dropped}), masks + layer * count, values});
  }

  template <class T>
  void Compute(Frame& f) const {
    const std::vector<Sweep> sweeps = Sweeps(f);
    const int64_t rows = Rows(f);
    const int64_t masked = drops() ? (layers - 1) * rows * output_width() : 0;
    auto* masks = mask ? f.Write<uint8_t>(mask) : f.Scratch<uint8_t>(masked);
    if (drops())
      f.ForEach(masked,
                DrawLayerMask{{f.Random(seed).seed, f.Random(seed).stream}, dropped, masks});
    T* saved = f.Write<T>(reserve);
    if (reserve) f.context().Zero(saved, f.numel(reserve));
    T* products = f.Scratch<T>(rows * width());
    T* hidden = reserve ? nullptr : f.Scratch<T>(rows * size);
    if (!reserve && lengths) f.context().Zero(hidden, rows * size);
    const T* input = f.Read<T>(x);
    for (int64_t layer = 0; layer < layers; ++layer) {
      const int64_t k = InputWidth(f, layer);
      T* output = layer + 1 == layers ? f.Write<T>(out)
                  : reserve           ? OutputOf(f, layer, saved)
                                      : f.Scratch<T>(rows * output_width());
      for (int64_t direction = 0; direction < directions(); ++direction) {
        const int64_t unit = layer * directions() + direction;
        Gemm(f,
             {.dtype = kTypeOf<T>,
              .m = rows,
              .n = width(),
              .k = k,
              .a = Matrix(input, k),
              .b = Transposed(f.Read<T>(InputWeight(unit)), k),
              .c = products,
              .c_stride = width()},
             f.Read<T>(InputBias(unit)));
        Recurrence<T> recurrence = Unit(f, unit, saved);
        recurrence.x = products;
        if (!reserve) recurrence.hidden = hidden;
        recurrence.last_h = PartOf(f, f.Write<T>(Last(0)), unit);
        recurrence.last_c = PartOf(f, f.Write<T>(Last(1)), unit);
        Recur(f, sweeps[direction], recurrence);
        if (rows > 0)
          StridedCopy(f, sizeof(T), {rows, size}, recurrence.hidden, {size, 1},
                      output + direction * size, {output_width(), 1});
      }
      if (layer + 1 < layers) Drop(f, masks, layer, output);
      input = output;
    }
  }

  template <class T>
  void Backward(Frame& f) const {
    Require(reserve && (mask || !drops()), "inputs Reserve and DropoutState are needed");
    const std::vector<Sweep> sweeps = Sweeps(f);
    const int64_t rows = Rows(f);
    T* saved = const_cast<T*>(f.Read<T>(reserve));  // it is only read
    T* dproducts = f.Scratch<T>(rows * width());
    T* dhidden = f.Scratch<T>(rows * size);
    const T* doutput = f.Read<T>(out.grad);
    for (int64_t layer = layers - 1; layer >= 0; --layer) {
      const int64_t k = InputWidth(f, layer);
      const T* input = layer == 0 ? f.Read<T>(x) : OutputOf(f, layer - 1, saved);
      T* dinput = layer == 0 ? f.Write<T>(x.grad) : f.Scratch<T>(rows * k);
      for (int64_t direction = 0; direction < directions(); ++direction) {
        const int64_t unit = layer * directions() + direction;
        if (rows > 0)
          StridedCopy(f, sizeof(T), {rows, size}, doutput + direction * size, {output_width(), 1},
                      dhidden, {size, 1});
        RecurBackward<T>(f, sweeps[direction], Unit(f, unit, saved),
                         {.hidden = dhidden,
                          .last_h = PartOf(f, f.Read<T>(Last(0).grad), unit),
                          .last_c = PartOf(f, f.Read<T>(Last(1).grad), unit),
                          .x = dproducts,
                          .bias = f.Write<T>(HiddenBias(unit).grad),
                          .weight = f.Write<T>(HiddenWeight(unit).grad),
                          .h0 = PartOf(f, f.Write<T>(initial[0].grad), unit),
                          .c0 = PartOf(f, f.Write<T>(InitialCell().grad), unit)});
        if (const Slot grad = InputBias(unit).grad)
          SumRows<T>(f, dproducts, rows, width(), f.Write<T>(grad));
        if (const Slot grad = InputWeight(unit).grad) {
          Gemm(f, width(), k, rows, Transposed(dproducts, width()), Matrix(input, k),
               f.Write<T>(grad));
        }
        if (dinput != nullptr) {
          Gemm(f, rows, k, width(), Matrix(dproducts, width()),
               Matrix(f.Read<T>(InputWeight(unit)), k), dinput, direction > 0);
        }
      }
      if (layer > 0 && drops()) Drop(f, f.Read<uint8_t>(mask), layer - 1, dinput);
      doutput = dinput;
    }
  }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<Rnn, float, double>("rnn").With(Library::kOneDnn); }

}  // namespace oarlock
