#include "framework/data/batch_reader.h"

#include <atomic>
#include <utility>

namespace oarlock {
namespace {

std::atomic<bool> interrupted = false;

}  // namespace

RowAccount& RowAccount::operator+=(const RowAccount& other) {
  read += other.read;
  used += other.used;
  rejected += other.rejected;
  sampled_out += other.sampled_out;
  values_dropped += other.values_dropped;
  return *this;
}

std::string ToString(const RowAccount& account) {
  return Cat(account.read, " rows read = ", account.used, " used + ", account.rejected,
             " rejected + ", account.sampled_out, " sampled out; ", account.values_dropped,
             " values dropped");
}

std::vector<Tensor> Batch::Tensors(size_t slots) const {
  std::vector<Tensor> tensors(slots);
  std::vector<Tensor*> pointers(slots);
  for (size_t i = 0; i < slots; ++i) pointers[i] = &tensors[i];
  Fill(pointers);
  return tensors;
}

bool BatchReader::Advance() {
  if (std::exchange(repeats_, false)) return has_batch();
  DropBatch();
  RequireNotInterrupted();
  batch_ = Next();
  return has_batch();
}

GraphReaderFactory& GraphReader() {
  static GraphReaderFactory factory = nullptr;
  return factory;
}

void InterruptReaders() { interrupted = true; }

void ResumeReaders() { interrupted = false; }

void RequireNotInterrupted() { Require(!interrupted, "interrupted"); }

}  // namespace oarlock
