// Recurrent layers over LoD sequences, and their single steps. Inputs are already multiplied by the
// input weights. The Batch outputs have their rows in the order of the input.
#include <numeric>

#include "framework/op/registry.h"
#include "kernels/sequence/recurrent.h"
#include "operators/sparse/checked_ids.h"

namespace oarlock {
namespace {

struct RecurrentLayer : OperatorWithKernel {
  In x, x_rows, h0, c0, weight, projection, bias;
  Out hidden, cell, gates, inner, hidden_copy, cell_copy;
  CellKind kind = CellKind::kLstm;
  CellOptions options, projection_options;
  bool one_step = false;
  bool reverse = false;
  bool peepholes = false;
  bool projects = false;

  static void Function(Schema& s, const char* name, GateFunction& function, const char* fallback) {
    s.Choice(name, function, {"identity", "sigmoid", "tanh", "relu"}, fallback);
  }

  void Sequences(Schema& s) {
    s.Attr("is_reverse", reverse, false, "run from the end of each sequence");
    Function(s, "gate_activation", options.gate, "sigmoid");
    s.Input("H0", h0, "a state for each sequence; zeros without it").Optional().Grad().Saved();
    s.Output("BatchGate", gates, "the activated gates").Optional().Saved();
  }

  void Lstm(Schema& s) {
    projects = s.type() == "lstmp";
    s.Doc(projects ? "An LSTM whose output is projected before it is fed back."
                   : "An LSTM over each of the finest sequences.");
    s.Input("Input", x,
            "[rows, 4 * size], with LoD: the candidate, then the input, forget and output gates")
        .Grad();
    Sequences(s);
    s.Attr("use_peepholes", peepholes, true);
    Function(s, "candidate_activation", options.candidate, "tanh");
    Function(s, "cell_activation", options.output, "tanh");
    s.Input("C0", c0, "[sequences, size]").Optional().Grad().Saved();
    s.Input("Weight", weight, "[columns of the output, 4 * size]").Grad().Saved();
    s.Input("Bias", bias, "[1, 4 * size], then the peepholes of the three gates").Grad().Saved();
    s.Output(projects ? "Projection" : "Hidden", hidden).Grad().Saved();
    s.Output("Cell", cell).Optional().Grad().Saved();
    s.Output("BatchCellPreAct", cell_copy, "the values of Cell").Optional();
    if (!projects) return;
    s.Attr("cell_clip", options.clip, 0, "bounds Cell, if above 0");
    s.Attr("proj_clip", projection_options.clip, 0, "bounds Projection, if above 0");
    Function(s, "proj_activation", projection_options.candidate, "tanh");
    s.Input("ProjWeight", projection, "[size, columns of Projection]").Grad().Saved();
    s.Output("BatchHidden", inner, "the output before it is projected").Optional().Saved();
    s.Ignore({"OrderedP0"});
  }

  void LstmUnit(Schema& s) {
    s.Doc("One step of an LSTM, after both of its products.");
    one_step = true;
    options = {.candidate_block = 3, .input_block = 0, .forget_block = 1, .output_block = 2};
    s.Attr("forget_bias", options.forget_bias, 0);
    s.Input("X", x, "[rows, 4 * size]: the input, forget and output gates, then the candidate")
        .Grad()
        .Saved();
    s.Input("C_prev", c0, "[rows, size]").Grad().Saved();
    s.Output("C", cell).Optional().Grad();
    s.Output("H", hidden).Grad();
  }

  void GruWeights(Schema& s) {
    kind = CellKind::kGruGates;
    s.Attr("origin_mode", options.update_keeps, false,
           "the update gate weighs the old state, not the candidate");
    s.Input("Input", x, "[rows, 3 * size]: the update and reset gates, then the candidate").Grad();
    s.Input("Weight", weight, "[size, 3 * size], holding [size, 2 * size] and then [size, size]")
        .Grad()
        .Saved();
    s.Input("Bias", bias, "[1, 3 * size]").Optional().Grad();
  }

  void Gru(Schema& s) {
    s.Doc("A GRU over each of the finest sequences.");
    GruWeights(s);
    Sequences(s);
    Function(s, "activation", options.candidate, "tanh");
    s.Output("Hidden", hidden).Grad().Saved();
    s.Output("BatchResetHiddenPrev", inner, "the old state times the reset gate")
        .Optional()
        .Saved();
    s.Output("BatchHidden", hidden_copy, "the values of Hidden").Optional();
  }

  void GruUnit(Schema& s) {
    s.Doc("One step of a GRU.");
    one_step = true;
    GruWeights(s);
    int gate = 0;
    int candidate = 0;
    s.Attr("gate_activation", gate, 1, "0 to 3: identity, sigmoid, tanh, relu").Within(0, 3);
    s.Attr("activation", candidate, 2, "likewise").Within(0, 3);
    options.gate = static_cast<GateFunction>(gate);
    options.candidate = static_cast<GateFunction>(candidate);
    s.Input("HiddenPrev", h0, "[rows, size]").Grad().Saved();
    s.Output("Hidden", hidden).Grad();
    s.Output("Gate", gates, "the activated gates").Optional().Saved();
    s.Output("ResetHiddenPrev", inner, "the old state times the reset gate").Optional().Saved();
  }

  void Describe(Schema& s) override {
    if (s.type().ends_with("gru")) return Gru(s);
    if (s.type() == "gru_unit") return GruUnit(s);
    s.type() == "lstm_unit" ? LstmUnit(s) : Lstm(s);
  }

  // Paddle's lstmp_grad is not given the input. The gates have its dims, and the output its LoD.
  Slot Steps() const { return x_rows ? x_rows : x ? x : gates; }
  Slot Ragged() const { return x_rows ? x_rows : x ? x : hidden; }

  int64_t Size(const ShapeContext& c) const {
    const int64_t width = c.dims(weight ? weight : x)[1];
    return width < 0 ? kUnknown : width / BlocksOf(kind);
  }

  // Checks the inputs, and calls result(output, its dims) for each output.
  void Measure(const ShapeContext& c, FunctionRef<void(const Port&, const Dims&)> result) const {
    for (const Slot matrix : {Slot(x ? x : gates), Slot(weight), Slot(projection)}) {
      if (matrix) c.RequireRank(matrix, 2);
    }
    if (!one_step) c.RequireLoD(Ragged());
    if (x_rows) c.Require(x_rows, Agree(c.dims(x_rows).width(), 1), "must have one id in each row");
    const int64_t size = Size(c);
    const int64_t state = projects ? c.dims(projection)[1] : size;
    const int64_t width = DimMul(BlocksOf(kind), size);
    const int64_t rows = c.dims(Steps())[0];
    const int64_t sequences = one_step ? rows : c.lod(Ragged()).Sequences(-1);
    c.Require(weight ? weight : x, size != 0, "must have ", BlocksOf(kind), " columns or more");
    if (projects) c.Require(projection, state != 0, "must have a column");
    c.RequireDims(weight, {state, width});
    c.RequireDims(x, {kUnknown, width});
    c.RequireDims(projection, {size, state});
    c.RequireNumel(bias, peepholes ? DimMul(7, size) : width);
    c.RequireDims(h0, {sequences, state});
    c.RequireDims(c0, {sequences, size});
    result(hidden, {rows, state});
    result(gates, {rows, width});
    for (const Port* port : {&cell, &inner, &hidden_copy, &cell_copy}) result(*port, {rows, size});
  }

  void InferShape(ShapeContext& c) const override {
    Measure(c, [&](const Port& port, const Dims& dims) {
      c.Set(port, c.dtype(x), dims, &port == &hidden || &port == &cell ? c.lod(Ragged()) : LoD());
    });
  }

  void InferGradShape(ShapeContext& c) const override {
    const bool lstm = kind == CellKind::kLstm;
    Require(!weight || (gates && (!lstm || cell) && ((lstm && !projects) || inner)),
            "it needs every saved output of the forward op");
    Measure(c, [&](const Port& port, const Dims& dims) {
      c.RequireDims(port, dims);
      c.RequireDims(port.grad, dims);
    });
    for (const Port* port : {&h0, &c0, &weight, &projection, &bias}) c.SetLike(port->grad, *port);
    c.Set(x.grad, c.dtype(hidden.grad), c.dims(Steps()), c.lod(Ragged()));
  }

  Sweep SweepOf(const Frame& f) const {
    const int64_t rows = f.dims(Steps())[0];
    Offsets offsets = one_step ? Offsets(rows + 1) : f.lod(Ragged()).finest();
    if (one_step) std::iota(offsets.begin(), offsets.end(), 0);
    return {offsets, LengthsFromOffsets(offsets), 1, rows, reverse};
  }

  template <class T>
  Recurrence<T> Layer(Frame& f) const {
    // The gradient only reads the results.
    const auto result = [&](Slot slot) {
      return is_gradient() ? const_cast<T*>(f.Read<T>(slot)) : f.Write<T>(slot);
    };
    return {.kind = kind,
            .options = options,
            .size = Size(f),
            .peepholes = peepholes ? f.Read<T>(bias) + 4 * Size(f) : nullptr,
            .weight = f.Read<T>(weight),
            .weight_owner = weight ? f.tensor(weight).buffer().get() : nullptr,
            .projection = f.Read<T>(projection),
            .projected = projects ? f.dims(projection)[1] : 0,
            .projection_options = projection_options,
            .h0 = f.Read<T>(h0),
            .c0 = f.Read<T>(c0),
            .hidden = result(hidden),
            .cell = result(cell),
            .gates = result(gates),
            .inner = result(inner)};
  }

  template <class T>
  void Compute(Frame& f) const {
    Recurrence<T> layer = Layer<T>(f);
    layer.x = f.Read<T>(x);
    if (x_rows) layer.x_rows = ReadIds(f, x_rows, {0, f.dims(x)[0]});
    layer.bias = f.Read<T>(bias);
    if (!cell) layer.cell = f.Write<T>(cell_copy);
    Recur(f, SweepOf(f), layer);
    if (cell && cell_copy) f.context().Copy(f.Write<T>(cell_copy), layer.cell, f.numel(cell));
    if (hidden_copy) f.context().Copy(f.Write<T>(hidden_copy), layer.hidden, f.numel(hidden));
  }

  template <class T>
  void Backward(Frame& f) const {
    const Sweep sweep = SweepOf(f);
    Recurrence<T> layer = Layer<T>(f);
    if (!weight) {  // lstm_unit saves no gates
      layer.x = f.Read<T>(x);
      layer.gates = f.Scratch<T>(f.numel(x));
      layer.cell = f.Scratch<T>(f.numel(c0));
      Recur(f, sweep, layer);
    }
    T* dbias = f.Write<T>(bias.grad);
    RecurBackward<T>(f, sweep, layer,
                     {.hidden = f.Read<T>(hidden.grad),
                      .cell = f.Read<T>(cell.grad),
                      .x = f.Write<T>(x.grad),
                      .bias = dbias,
                      .peepholes = peepholes && bias.grad ? dbias + 4 * layer.size : nullptr,
                      .weight = f.Write<T>(weight.grad),
                      .projection = f.Write<T>(projection.grad),
                      .h0 = f.Write<T>(h0.grad),
                      .c0 = f.Write<T>(c0.grad)});
  }
};

struct IndexedLayer final : RecurrentLayer {
  void Describe(Schema& s) override {
    RecurrentLayer::Describe(s);
    s.Doc("lstm or gru over rows of Input that Ids picks, as the `distinct` fusion makes it.");
    s.Input("Ids", x_rows, "with the LoD").As(DataType::kInt64);
  }
  void Backward() = delete;
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"fused_indexed_lstm", "fused_indexed_gru"})
    r.Add<IndexedLayer, float>(type).With(Library::kOneDnn);
  for (const char* type : {"lstm", "lstmp", "gru", "gru_unit"})
    r.Add<RecurrentLayer, float, double>(type).With(Library::kOneDnn);
  r.Add<RecurrentLayer, float, double>("lstm_unit");
}

}  // namespace oarlock
