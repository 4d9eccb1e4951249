// One pass over stored or streamed rows. Batches span files, and the last may be short.
#pragma once

#include "framework/data/record_batch.h"

namespace oarlock {

// The same for a seed on every platform, which std::shuffle is not.
void ShuffleRuns(std::span<RowRun> runs, uint64_t seed);
std::vector<uint32_t> Permutation(size_t size, uint64_t seed);
// A seed for each pass, or each part of one.
uint64_t SeedFor(uint64_t seed, uint64_t part);

class RecordReader final : public BatchReader {
 public:
  // Streams the files.
  RecordReader(std::shared_ptr<const DataSpec> spec, uint64_t pass);
  // Reads rows that are held in memory. `account` is that of the whole pass.
  RecordReader(std::shared_ptr<const DataSpec> spec, std::shared_ptr<const RowOrder> order,
               const RowAccount& account, std::vector<FileSummary> files);

  const std::vector<FeedSlot>& slots() const override { return spec_->outputs; }
  std::unique_ptr<RecordBatch> NextRecords();
  std::unique_ptr<Batch> Next() override { return NextRecords(); }
  RowAccount account() const override;
  double progress() const override;
  void Cancel() override;
  const std::vector<FileSummary>& files() const { return stream_ ? stream_->files() : files_; }

 private:
  bool HasRun();
  void ReadOrder();

  std::shared_ptr<const DataSpec> spec_;
  std::unique_ptr<ChunkStream> stream_;
  uint64_t seed_ = 0;
  SharedChunk chunk_;  // the stream's last, of which `buffered_` rows have been put in order
  int64_t buffered_ = 0;
  std::shared_ptr<const RowOrder> order_;
  size_t run_ = 0;
  uint32_t taken_ = 0;  // rows of that run
  int64_t used_ = 0;
  RowAccount account_;
  std::vector<FileSummary> files_;
};

}  // namespace oarlock
