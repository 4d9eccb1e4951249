#include "framework/op/frame.h"

#include <xxhash.h>

#include "framework/op/operator.h"

namespace oarlock {
namespace {

uint64_t Mix(uint64_t state, uint64_t value) { return XXH64(&value, sizeof(value), state); }

}  // namespace

void Frame::Allocate(Slot out, const Dims& dims, const LoD& lod) {
  if (!out) return;
  if (is_sparse(out)) {
    SetSparse(out, dtype(out), dims, sparse(out).height);
  } else {
    Set(out, dtype(out), dims, lod);
  }
  Allocate(out);
}

void Frame::Assign(Variable& to, const Variable& from) {
  Device* stream = worker_->device.device();
  to.CopyFrom(from, stream);
  if (from.has_tensor() && to.tensor().place().on_host() && !from.tensor().place().on_host()) {
    stream->Wait();
  }
}

RandomKey Frame::Random(int64_t fixed_seed) const {
  if (fixed_seed != 0) return {static_cast<uint64_t>(fixed_seed), 0};
  // Names, unlike positions, survive pruning.
  const std::string names = Join(op_->desc().AllOutputs());
  return {worker_->seed, XXH64(names.data(), names.size(), Mix(path_, worker_->run))};
}

void Frame::Nest(const Frame& outer, int64_t iteration) { path_ = Mix(outer.path_, iteration); }

}  // namespace oarlock
