// One pass over a data set, as batches of LoD tensors. Rows keep the order of the files, batches
// span files, and the last may be short.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "framework/data/chunk_stream.h"
#include "framework/tensor/variable.h"

namespace oarlock {

// What the `read` op throws when the pass is over.
struct EndOfData {};

class FeedReader final : public Resource {
 public:
  FeedReader(const FeedDesc& desc, const StreamOptions& options);

  const std::vector<FeedSlot>& slots() const { return slots_; }

  // Moves to the next batch. False when no rows are left.
  bool Advance();
  int64_t batch_rows() const { return batch_rows_; }
  // Writes the batch to a host tensor for each used slot; null ones are skipped. A ragged slot is
  // [values, 1] with one LoD level. A dense slot has its declared shape and no LoD.
  void Fill(std::span<Tensor* const> tensors);
  // "FILE:LINE" of a row of the batch.
  std::string PlaceOf(int64_t row) const;

  RowAccount account() const { return {stream_.rows_read(), rows_used_, stream_.rows_rejected()}; }
  int64_t bytes_read() const { return stream_.bytes_read(); }

 private:
  // Rows [begin, end) of one chunk.
  struct Part {
    std::shared_ptr<const RecordChunk> chunk;
    int64_t begin;
    int64_t end;
  };
  struct SlotState {
    Offsets offsets;
    LoD lod;  // the last batch's, which is kept if the offsets are the same
    int64_t width = kUnknown;
  };

  void FillSlot(size_t slot, Tensor& tensor);
  Dims DenseDims(size_t slot);

  ChunkStream stream_;
  std::vector<FeedSlot> slots_;
  std::vector<SlotState> states_;
  std::vector<Part> parts_;
  int64_t batch_rows_ = 0;
  int64_t rows_used_ = 0;
};

}  // namespace oarlock
