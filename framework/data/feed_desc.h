// The layout of a data set: which slots each row has, and how they become tensors.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/files.h"
#include "framework/program/program.h"

namespace oarlock {

struct FeedSlot {
  std::string name;
  bool is_float = false;  // else uint64, which lands in an int64 tensor with its bits unchanged
  bool dense = false;     // a dense slot has no LoD, and every row has the same number of values
  bool used = true;
  Dims shape;             // of a dense batch; -1 stands for what the values fill

  // The slot that feeds a variable of this type.
  static FeedSlot For(const std::string& name, const TensorType& type);

  // The number of values in each row of a dense slot, or kUnknown if the first row decides.
  int64_t width() const;
  // Of a batch's tensor.
  TensorType type() const;
};

struct FeedDesc {
  std::string name;  // Paddle's feed class, or empty
  int64_t batch_size = 32;
  std::vector<FeedSlot> slots;

  std::vector<FeedSlot> UsedSlots() const;
  // Uses exactly these slots, or every one for {"all"}.
  void UseSlots(const Names& names);
};

// A DataFeedDesc, text or binary. Settings that are not implemented are refused by name.
FeedDesc ParseFeedDesc(std::string_view bytes);
FeedDesc LoadFeedDesc(const Path& path);
// In text form.
std::string ToString(const FeedDesc& desc);

}  // namespace oarlock
