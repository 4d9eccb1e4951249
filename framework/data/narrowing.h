// Ids are read as 64 bits, but a program may declare an input with fewer.
#pragma once

#include "framework/data/batch_reader.h"

namespace oarlock {

// Fails, naming the row and the slot, unless `dtype` can hold each of the batch's values of
// slots[slot].
void RequireIdsFit(const Batch& batch, std::span<const FeedSlot> slots, size_t slot,
                   DataType dtype);

}  // namespace oarlock
