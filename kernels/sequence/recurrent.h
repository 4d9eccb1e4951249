// The one driver of recurrent layers. Sequences are sorted by length, so that those still running
// at any step are the first few, and a step is a product of their states and a pass (cell.h). Rows
// stay where they are. On the host each thread takes its own sequences through all their steps.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "framework/device/context.h"
#include "kernels/sequence/cell.h"

namespace oarlock {

// The rows that each sequence passes through.
struct Sweep {
  // Sequence i has `lengths[i]` rows, `stride` apart, from starts[i] on.
  Sweep(std::span<const int64_t> starts, std::span<const int64_t> lengths, int64_t stride,
        int64_t rows, bool reverse);

  int64_t count() const { return std::ssize(order); }

  std::vector<int64_t> order;       // the sequences, longest first
  std::vector<int64_t> first_rows;  // in that order, as is the next
  std::vector<int64_t> lengths;
  int64_t stride;
  int64_t rows;  // those of no sequence are not written
};

// Arrays have a row for each row of the batch, or for each sequence in the caller's order. All but
// x and hidden may be null, unless the gradient needs them.
template <class T>
struct Recurrence {
  CellKind kind = CellKind::kPlain;  // kGruGates stands for both of its passes
  CellOptions options;
  int64_t size = 0;
  const T* x = nullptr;
  const int64_t* x_rows = nullptr;  // the row of x for each row of the batch, if not its own
  const T* bias = nullptr;
  const T* peepholes = nullptr;
  // [state, blocks * size], but kGruGates has [size, 2 * size] and then [size, size].
  const T* weight = nullptr;
  bool weight_transposed = false;
  const Buffer* weight_owner = nullptr;
  // An LSTM's state may be its output times `projection` [size, projected], through a plain cell.
  const T* projection = nullptr;
  int64_t projected = 0;
  CellOptions projection_options;
  const T* h0 = nullptr;
  const T* c0 = nullptr;

  // Results, which the gradient reads.
  T* hidden = nullptr;
  T* cell = nullptr;
  T* gates = nullptr;
  T* inner = nullptr;  // what the second product takes: Cell::reset, or the output to be projected
  T* last_h = nullptr;
  T* last_c = nullptr;
};

// Any may be null.
template <class T>
struct RecurrenceGrads {
  const T* hidden = nullptr;
  const T* cell = nullptr;
  const T* last_h = nullptr;
  const T* last_c = nullptr;

  T* x = nullptr;
  T* bias = nullptr;
  T* peepholes = nullptr;
  T* weight = nullptr;
  T* projection = nullptr;
  T* h0 = nullptr;
  T* c0 = nullptr;
};

// The blocks in a row of x.
inline int64_t BlocksOf(CellKind kind) {
  return kind == CellKind::kPlain ? 1 : kind == CellKind::kLstm ? 4 : 3;
}

// T is float or double.
template <class T>
void Recur(Context& context, const Sweep& sweep, const Recurrence<T>& layer);
template <class T>
void RecurBackward(Context& context, const Sweep& sweep, const Recurrence<T>& layer,
                   const RecurrenceGrads<T>& grads);

}  // namespace oarlock
