// The layout of a data set: which slots each row has, how they are written, and how they become
// tensors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/files.h"
#include "framework/program/program.h"

namespace oarlock {

// How the words of a table or of `slot:value` text become a slot's values.
struct WordRule {
  Names sources;  // the names that it has in the file; by default the slot's own
  std::optional<std::string> missing;
  std::string list_separator;
  bool log = false;
  bool hash = false;
  uint64_t hash_buckets = 0;

  bool operator==(const WordRule&) const = default;
};

struct FeedSlot {
  std::string name;
  bool is_float = false;  // else uint64, which lands in an int64 tensor with its bits unchanged
  bool dense = false;     // a dense slot has no LoD, and every row has the same number of values
  bool used = true;
  Dims shape;            // of a dense batch; -1 stands for what the values fill
  bool one_hot = false;  // a lone value in this dense slot is a position
  WordRule words;
  bool narrow = false;  // int32: only rank offsets, which no file holds

  // The slot that feeds a variable of this type.
  static FeedSlot For(const std::string& name, const TensorType& type);

  // The number of values in each row of a dense slot, or kUnknown if the data decides.
  int64_t width() const;
  // Of a batch's tensor.
  TensorType type() const;
};

enum class TextFormat : uint8_t { kMultiSlot, kSlotValue, kValueSlot, kTable };

// What one of Paddle's feed classes does to the values of sparse slots, and how it reads.
struct FeedPreset {
  bool drops_zero_ids = false;
  bool drops_tiny_floats = false;
  bool pads_emptied = false;
  bool in_memory = false;
  bool instant = false;  // Paddle's binary records
};

struct FeedDesc {
  std::string name;  // Paddle's feed class, or empty
  int64_t batch_size = 32;
  std::vector<FeedSlot> slots;
  std::string uid_slot;
  bool line_is_batch = false;  // input_type 1

  TextFormat format = TextFormat::kMultiSlot;
  bool header = false;
  char delimiter = '\t';
  bool skip_unknown = false;
  bool parse_ins_id = false;
  bool parse_content = false;
  bool parse_logkey = false;
  std::string pipe_command;
  std::string parser_library;

  std::string rank_offset;  // the variable that gets the rank offsets
  int64_t pv_batch_size = 32;
  int64_t max_rank = 3;
  std::vector<int64_t> cmatches = {222, 223};

  std::string graph_config;  // a serialized GraphConfig; empty unless it has a meta_path

  FeedPreset preset() const;
  // Whether one row may bring several rows of a dense tensor.
  bool dense_rows_vary() const { return line_is_batch || preset().instant; }
  std::vector<FeedSlot> UsedSlots() const;
  // The tensors of a batch: the used slots, then the rank offsets if there are log keys for them.
  std::vector<FeedSlot> Outputs() const;
  // Uses exactly these slots, or every one for {"all"}.
  void UseSlots(const Names& names);
};

// A DataFeedDesc, text or binary.
FeedDesc ParseFeedDesc(std::string_view bytes);
// A parser library with a relative path is looked for beside the descriptor first.
FeedDesc LoadFeedDesc(const Path& path);
// In text form.
std::string ToString(const FeedDesc& desc);

}  // namespace oarlock
