// One pass over some data, as batches of LoD tensors. The `read` op takes them from any reader.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "framework/data/feed_desc.h"
#include "framework/tensor/variable.h"

namespace oarlock {

// What the `read` op throws when the pass is over.
struct EndOfData {};

// At the end of a pass, read = used + rejected + sampled_out.
struct RowAccount {
  int64_t read = 0;
  int64_t used = 0;
  int64_t rejected = 0;
  int64_t sampled_out = 0;
  int64_t values_dropped = 0;  // by the feed class's rule for zeros

  RowAccount& operator+=(const RowAccount& other);
};

std::string ToString(const RowAccount& account);

struct RejectedRow {
  std::string place;  // FILE:LINE
  std::string reason;
  std::string text;  // the line, where there is one
};

struct GivenRows;

// What decides the rank that a row is dealt to.
enum class GlobalShuffle : uint8_t { kNone, kRandom, kInstance, kUser, kSearch };

struct DataOptions {
  int64_t max_bad_rows = 0;
  // Sees each rejected row, in order, perhaps on another thread.
  std::function<void(const RejectedRow&)> on_reject;
  bool allow_exec = false;  // lets the descriptor start its pipe command or load its parser
  uint64_t seed = 0;
  double sample_rate = 1;
  int64_t shuffle_buffer = 0;  // a stream shuffles this many rows at a time
  // Each of these holds the rows in memory.
  bool in_memory = false;
  bool shuffle = false;
  bool merge_pages = false;
  bool merge_by_id = false;
  int64_t files_per_pass = 0;
  Names shuffled_slots;
  bool pass_per_folder = false;
  GlobalShuffle global_shuffle = GlobalShuffle::kNone;  // it implies `shuffle`

  bool pages_by_search_id = true;  // else each row is a page
  int64_t merge_size = 2;          // 0 for any
  std::string device = "cpu";      // with any other, files are parsed in the background
  std::string walk_dump;           // the file for the walks of a graph in pass 0
  // Rows that are in memory already. No file is then opened, and the files only name places.
  std::shared_ptr<const GivenRows> given;
};

// It stands alone: it may be used on any thread, and after its reader has moved on.
class Batch {
 public:
  virtual ~Batch() = default;

  virtual int64_t rows() const = 0;
  // Writes a host tensor for each of the reader's slots; null ones are skipped. A ragged slot is
  // [values, 1] with one LoD level. A dense slot has its declared shape and no LoD.
  virtual void Fill(std::span<Tensor* const> tensors) const = 0;
  // "FILE:LINE"
  virtual std::string PlaceOf(int64_t row) const = 0;
  // Empty unless the lines have these prefixes.
  virtual std::string IdOf(int64_t /*row*/) const { return {}; }
  virtual std::string ContentOf(int64_t /*row*/) const { return {}; }
  // The first value of the descriptor's uid_slot.
  virtual uint64_t UserOf(int64_t /*row*/) const { return 0; }

  // A new tensor for each of `slots` slots.
  std::vector<Tensor> Tensors(size_t slots) const;
};

// One thread uses a reader at a time.
class BatchReader : public Resource {
 public:
  virtual const std::vector<FeedSlot>& slots() const = 0;
  // Null when no rows are left.
  virtual std::unique_ptr<Batch> Next() = 0;
  virtual RowAccount account() const = 0;
  // Roughly how much of the pass is done, from 0 to 1.
  virtual double progress() const { return 0; }
  // Makes a Next that waits for input fail. Any thread may call it.
  virtual void Cancel() {}

  // Next, for those who share the current batch. False when no rows are left.
  bool Advance();
  // Makes the next Advance stay on this batch.
  void Repeat() { repeats_ = true; }
  bool has_batch() const { return batch_ != nullptr; }
  const Batch& batch() const { return *batch_; }

 protected:
  void DropBatch() { batch_.reset(); }

 private:
  std::unique_ptr<Batch> batch_;
  bool repeats_ = false;
};

// Reads the descriptors that have a graph_config. It lives above this layer, and sets itself here
// before main. `pass` counts from 0.
using GraphReaderFactory = std::unique_ptr<BatchReader> (*)(const FeedDesc& desc,
                                                            const Names& files,
                                                            const DataOptions& options,
                                                            uint64_t pass);
GraphReaderFactory& GraphReader();

// Makes every reader fail at its next batch or wait, from now on. Safe in a signal handler.
void InterruptReaders();
// Undoes that, for a process that goes on.
void ResumeReaders();
void RequireNotInterrupted();

}  // namespace oarlock
