// Each cell's step and its gradient, once, for numbers and for vectors (kernels/simd/lanes-inl.h).
// A pass works on one sequence, at the same position in each block.

template <class V>
OARLOCK_FORMULA V Gate(GateFunction function, V x) {
  if (function == GateFunction::kSigmoid) return Sigmoid(x);
  if (function == GateFunction::kTanh) return Tanh(x);
  return function == GateFunction::kRelu ? Relu(x) : x;
}

// The gradient of a gate's input, from its value y.
template <class V>
OARLOCK_FORMULA V GateGrad(GateFunction function, V y, V dy) {
  if (function == GateFunction::kSigmoid) return dy * y * (V(1) - y);
  if (function == GateFunction::kTanh) return dy * (V(1) - y * y);
  return function == GateFunction::kRelu ? Select(y > V(0), dy, V(0)) : dy;
}

template <class V>
OARLOCK_FORMULA V Clipped(float clip, V x) {
  return clip > 0 ? Clamp(x, V(-clip), V(clip)) : x;
}

template <class V>
OARLOCK_FORMULA V ClippedGrad(float clip, V y, V dy) {
  return clip > 0 ? Select(Abs(y) >= V(clip), V(0), dy) : dy;
}

// Reads and writes blocks, counted from the start of an array. A null array reads as 0 and takes
// no writes.
template <class V, class T, class Position>
struct CellBlocks {
  const Cell<T>& cell;
  int64_t sequence;
  int64_t row;
  Position at;

  OARLOCK_FORMULA V Get(const T* array, int64_t block = 0) const {
    return array != nullptr ? V(at.Load(array + block * cell.size)) : V(0);
  }
  OARLOCK_FORMULA void Put(T* array, int64_t block, V value) const {
    if (array != nullptr) at.Store(array + block * cell.size, value);
  }
  OARLOCK_FORMULA V X(int block) const {
    return Get(cell.x, cell.RowOfX(row) * cell.blocks + block);
  }
  // Block `block` of the whole cell, which is block `place` of this pass's `count`.
  OARLOCK_FORMULA V Product(int block, int place, int count) const {
    return Get(cell.product, sequence * count + place) + Get(cell.bias, block);
  }
  OARLOCK_FORMULA V Input(int block, int count) const {
    return X(block) + Product(block, block, count);
  }
  OARLOCK_FORMULA void PutInputGrad(int block, int count, V grad) const {
    Put(cell.dx, row * cell.blocks + block, grad);
    const int64_t sum = sequence * cell.blocks + block;
    Put(cell.dbias, sum, Get(cell.dbias, sum) + grad);
    Put(cell.product, sequence * count + block, grad);
  }
  OARLOCK_FORMULA void PutHidden(V h) const {
    Put(cell.h, sequence, h);
    Put(cell.hidden, row, h);
  }
  OARLOCK_FORMULA V HiddenGrad() const { return Get(cell.h, sequence) + Get(cell.dhidden, row); }
};

template <class V, class Blocks>
OARLOCK_FORMULA void LstmPass(const Blocks& b) {
  const auto& cell = b.cell;
  const CellOptions& o = cell.options;
  const V before = b.Get(cell.c, b.sequence);
  const V candidate = Gate(o.candidate, b.Input(o.candidate_block, 4));
  const V input = Gate(o.gate, b.Input(o.input_block, 4) + before * b.Get(cell.peepholes, 0));
  const V forget = Gate(
      o.gate, b.Input(o.forget_block, 4) + before * b.Get(cell.peepholes, 1) + V(o.forget_bias));
  const V state = Clipped(o.clip, candidate * input + before * forget);
  const V output = Gate(o.gate, b.Input(o.output_block, 4) + state * b.Get(cell.peepholes, 2));
  b.Put(cell.c, b.sequence, state);
  b.Put(cell.cell, b.row, state);
  b.PutHidden(output * Gate(o.output, state));
  b.Put(cell.gates, 4 * b.row + o.candidate_block, candidate);
  b.Put(cell.gates, 4 * b.row + o.input_block, input);
  b.Put(cell.gates, 4 * b.row + o.forget_block, forget);
  b.Put(cell.gates, 4 * b.row + o.output_block, output);
}

template <class V, class Blocks>
OARLOCK_FORMULA void LstmGradPass(const Blocks& b, V before) {
  const auto& cell = b.cell;
  const CellOptions& o = cell.options;
  const V candidate = b.Get(cell.gates, 4 * b.row + o.candidate_block);
  const V input = b.Get(cell.gates, 4 * b.row + o.input_block);
  const V forget = b.Get(cell.gates, 4 * b.row + o.forget_block);
  const V output = b.Get(cell.gates, 4 * b.row + o.output_block);
  const V state = b.Get(cell.cell, b.row);
  const V shown = Gate(o.output, state);
  const V dh = b.HiddenGrad();
  const V doutput = GateGrad(o.gate, output, dh * shown);
  const V dstate =
      ClippedGrad(o.clip, state,
                  b.Get(cell.c, b.sequence) + b.Get(cell.dcell, b.row) +
                      GateGrad(o.output, shown, dh * output) + doutput * b.Get(cell.peepholes, 2));
  const V dinput = GateGrad(o.gate, input, dstate * candidate);
  const V dforget = GateGrad(o.gate, forget, dstate * before);
  b.PutInputGrad(o.candidate_block, 4, GateGrad(o.candidate, candidate, dstate * input));
  b.PutInputGrad(o.input_block, 4, dinput);
  b.PutInputGrad(o.forget_block, 4, dforget);
  b.PutInputGrad(o.output_block, 4, doutput);
  b.Put(cell.c, b.sequence,
        dstate * forget + dinput * b.Get(cell.peepholes, 0) + dforget * b.Get(cell.peepholes, 1));
  const int64_t sums = 3 * b.sequence;
  b.Put(cell.dpeepholes, sums, b.Get(cell.dpeepholes, sums) + dinput * before);
  b.Put(cell.dpeepholes, sums + 1, b.Get(cell.dpeepholes, sums + 1) + dforget * before);
  b.Put(cell.dpeepholes, sums + 2, b.Get(cell.dpeepholes, sums + 2) + doutput * state);
}

// Writes a GRU's new state.
template <class V, class Blocks>
OARLOCK_FORMULA void GruBlend(const Blocks& b, V update, V candidate) {
  const V kept = b.cell.options.update_keeps ? update : V(1) - update;
  b.PutHidden(candidate + kept * (b.Get(b.cell.h, b.sequence) - candidate));
}

template <class V>
struct GruBlendGrads {
  V update, candidate;  // of their inputs
};

// Leaves in `h` the part of the old state's gradient that passes through no product.
template <class V, class Blocks>
OARLOCK_FORMULA GruBlendGrads<V> GruBlendGrad(const Blocks& b, V before, V update, V candidate) {
  const CellOptions& o = b.cell.options;
  const V kept = o.update_keeps ? update : V(1) - update;
  const V dh = b.HiddenGrad();
  const V dkept = dh * (before - candidate);
  b.Put(b.cell.h, b.sequence, dh * kept);
  return {GateGrad(o.gate, update, o.update_keeps ? dkept : -dkept),
          GateGrad(o.candidate, candidate, dh * (V(1) - kept))};
}

// Its blocks are the update gate, the reset gate and the candidate.
template <class V, class Blocks>
OARLOCK_FORMULA void GruGatesPass(const Blocks& b) {
  const auto& cell = b.cell;
  const V update = Gate(cell.options.gate, b.Input(0, 2));
  const V reset = Gate(cell.options.gate, b.Input(1, 2));
  const V reset_h = reset * b.Get(cell.h, b.sequence);
  b.Put(cell.product, 2 * b.sequence, update);
  b.Put(cell.reset_h, b.sequence, reset_h);
  b.Put(cell.reset, b.row, reset_h);
  b.Put(cell.gates, 3 * b.row, update);
  b.Put(cell.gates, 3 * b.row + 1, reset);
}

template <class V, class Blocks>
OARLOCK_FORMULA void GruGatesGradPass(const Blocks& b, V before) {
  const auto& cell = b.cell;
  const V reset = b.Get(cell.gates, 3 * b.row + 1);
  const V dreset_h = b.Get(cell.reset_h, b.sequence);
  b.PutInputGrad(1, 2, GateGrad(cell.options.gate, reset, dreset_h * before));
  b.Put(cell.h, b.sequence, b.Get(cell.h, b.sequence) + dreset_h * reset);
}

template <class V, class Blocks>
OARLOCK_FORMULA void GruOutputPass(const Blocks& b) {
  const V candidate = Gate(b.cell.options.candidate, b.X(2) + b.Product(2, 0, 1));
  b.Put(b.cell.gates, 3 * b.row + 2, candidate);
  GruBlend(b, b.Get(b.cell.gate_product, 2 * b.sequence), candidate);
}

template <class V, class Blocks>
OARLOCK_FORMULA void GruOutputGradPass(const Blocks& b, V before) {
  const auto& cell = b.cell;
  const GruBlendGrads<V> d =
      GruBlendGrad(b, before, b.Get(cell.gates, 3 * b.row), b.Get(cell.gates, 3 * b.row + 2));
  b.Put(cell.dx, 3 * b.row, d.update);
  b.Put(cell.gate_product, 2 * b.sequence, d.update);
  b.Put(cell.dx, 3 * b.row + 2, d.candidate);
  b.Put(cell.product, b.sequence, d.candidate);
}

// Its blocks are the reset gate, the update gate and the candidate.
template <class V, class Blocks>
OARLOCK_FORMULA void GruResetAfterPass(const Blocks& b) {
  const auto& cell = b.cell;
  const V reset = Gate(cell.options.gate, b.Input(0, 3));
  const V update = Gate(cell.options.gate, b.Input(1, 3));
  const V product = b.Product(2, 2, 3);
  const V candidate = Gate(cell.options.candidate, b.X(2) + reset * product);
  GruBlend(b, update, candidate);
  b.Put(cell.gates, 4 * b.row, reset);
  b.Put(cell.gates, 4 * b.row + 1, update);
  b.Put(cell.gates, 4 * b.row + 2, candidate);
  b.Put(cell.gates, 4 * b.row + 3, product);
}

template <class V, class Blocks>
OARLOCK_FORMULA void GruResetAfterGradPass(const Blocks& b, V before) {
  const auto& cell = b.cell;
  const V reset = b.Get(cell.gates, 4 * b.row);
  const GruBlendGrads<V> d =
      GruBlendGrad(b, before, b.Get(cell.gates, 4 * b.row + 1), b.Get(cell.gates, 4 * b.row + 2));
  const V dreset =
      GateGrad(cell.options.gate, reset, d.candidate * b.Get(cell.gates, 4 * b.row + 3));
  b.PutInputGrad(0, 3, dreset);
  b.PutInputGrad(1, 3, d.update);
  b.Put(cell.dx, 3 * b.row + 2, d.candidate);
  b.Put(cell.product, 3 * b.sequence + 2, d.candidate * reset);
  b.Put(cell.dproduct, 3 * b.row, dreset);
  b.Put(cell.dproduct, 3 * b.row + 1, d.update);
  b.Put(cell.dproduct, 3 * b.row + 2, d.candidate * reset);
}

template <class V, class T, class Position>
OARLOCK_FORMULA void CellPass(CellKind kind, bool backward, const CellStep<T>& step,
                              int64_t sequence, Position at) {
  const Cell<T>& cell = step.cell;
  const CellOptions& o = cell.options;
  const CellBlocks<V, T, Position> b{cell, sequence, step.Row(sequence), at};
  if (!backward) {
    switch (kind) {
      case CellKind::kPlain: return b.PutHidden(Clipped(o.clip, Gate(o.candidate, b.Input(0, 1))));
      case CellKind::kLstm: return LstmPass<V>(b);
      case CellKind::kGruGates: return GruGatesPass<V>(b);
      case CellKind::kGruOutput: return GruOutputPass<V>(b);
      case CellKind::kGruResetAfter: return GruResetAfterPass<V>(b);
    }
  }
  if (kind == CellKind::kPlain) {
    const V h = b.Get(cell.hidden, b.row);
    return b.PutInputGrad(0, 1, GateGrad(o.candidate, h, ClippedGrad(o.clip, h, b.HiddenGrad())));
  }
  if (kind == CellKind::kLstm)
    return LstmGradPass(b, b.Get(step.Before(sequence, cell.c0, cell.cell)));
  const V before = b.Get(step.Before(sequence, cell.h0, cell.hidden));
  if (kind == CellKind::kGruGates) return GruGatesGradPass(b, before);
  if (kind == CellKind::kGruOutput) return GruOutputGradPass(b, before);
  GruResetAfterGradPass(b, before);
}
