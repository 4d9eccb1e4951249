// Brings a reader's batches to a device while that computes.
//
// Packer threads take batches in turn. Each batch goes into a pinned buffer from a small pool, with
// ids narrowed where they fit, and to the device in one copy on that buffer's own stream. The
// `read` op then spreads it over the slots with one kernel. Batches arrive in the reader's order.
#pragma once

#include "framework/data/batch_reader.h"
#include "framework/device/context.h"

namespace oarlock {

class DeviceBatch : public Batch {
 public:
  // As Fill, on the device of `context`. The tensors hold until the next batch is unpacked.
  virtual void Unpack(Context& context, std::span<Tensor* const> tensors) const = 0;
};

// A reader of DeviceBatch, of which one may be held at a time. For the CPU, `reader` itself.
std::shared_ptr<BatchReader> PackedFor(const std::string& device,
                                       std::unique_ptr<BatchReader> reader);

}  // namespace oarlock
