// The arithmetic between two products of a recurrent step (cell_passes.inc).
#pragma once

#include <cstdint>

#include "kernels/math/scalar.h"

namespace oarlock {

// Numbered as gru_unit's attributes are.
enum class GateFunction : uint8_t { kIdentity, kSigmoid, kTanh, kRelu };

// A GRU whose reset gate acts before the candidate's product takes two passes. One whose gate acts
// after it, as in cuDNN, takes one.
enum class CellKind : uint8_t { kPlain, kLstm, kGruGates, kGruOutput, kGruResetAfter };

struct CellOptions {
  GateFunction gate = GateFunction::kSigmoid;
  GateFunction candidate = GateFunction::kTanh;  // also that of a plain cell
  GateFunction output = GateFunction::kTanh;     // of an LSTM's state
  bool update_keeps = false;  // a GRU's update gate is the share of the old state
  float clip = 0;             // bounds an LSTM's state or a plain cell's; 0 for none
  float forget_bias = 0;
  // The order of an LSTM's four blocks.
  int candidate_block = 0, input_block = 1, forget_block = 2, output_block = 3;

  bool operator==(const CellOptions&) const = default;
};

// Arrays have blocks of `size` columns. Those marked optional may be null.
template <class T>
struct Cell {
  CellKind kind = CellKind::kPlain;
  CellOptions options;
  int64_t size = 0;
  int64_t blocks = 1;            // in a row of x
  const T* bias = nullptr;       // optional; it is added to the product
  const T* peepholes = nullptr;  // optional; for the input, forget and output gates

  // Optional: the row of x for each of the batch's `rows`.
  const int64_t* x_rows = nullptr;
  int64_t rows = 0;

  // With a row for each row of the batch.
  const T* x = nullptr;  // optional for a plain cell
  T* hidden = nullptr;   // optional when only going forward, as are the next three
  T* cell = nullptr;
  T* gates = nullptr;  // activated; kGruResetAfter adds a block with the candidate's product
  T* reset = nullptr;  // a GRU's old state times its reset gate
  const T* dhidden = nullptr;  // optional
  const T* dcell = nullptr;    // optional
  T* dx = nullptr;
  T* dproduct = nullptr;  // for kGruResetAfter, where it is not dx

  // With a row for each sequence, longest first. Going back, the first five hold gradients.
  T* product = nullptr;
  T* h = nullptr;
  T* c = nullptr;
  T* gate_product =
      nullptr;  // for kGruOutput: that of kGruGates, which leaves the update gate there
  T* reset_h = nullptr;
  T* dpeepholes = nullptr;  // optional; sums over the steps
  T* dbias = nullptr;       // likewise, for kLstm
  const T* h0 = nullptr;
  const T* c0 = nullptr;

  OARLOCK_HD int64_t RowOfX(int64_t row) const { return x_rows != nullptr ? x_rows[row] : row; }
};

// One step of a cell over the sequences from `begin` on.
template <class T>
struct CellStep {
  Cell<T> cell;
  bool backward;
  int64_t begin;
  const int64_t* first_rows;  // of each sequence
  int64_t step;
  int64_t stride;  // rows from one step to the next

  OARLOCK_HD int64_t Row(int64_t sequence) const { return first_rows[sequence] + step * stride; }
  // A sequence's state before this step.
  OARLOCK_HD const T* Before(int64_t sequence, const T* initial, const T* states) const {
    return step == 0 ? initial + sequence * cell.size
                     : states + (Row(sequence) - stride) * cell.size;
  }
};

namespace scalar {
#include "kernels/sequence/cell_passes.inc"
}  // namespace scalar

template <class T>
struct RunCellStep {
  int64_t width;
  CellStep<T> step;

  OARLOCK_HD void operator()(int64_t i, int64_t column) const {
    scalar::CellPass<T>(step.cell.kind, step.backward, step, step.begin + i, scalar::At{column});
  }
};

}  // namespace oarlock
