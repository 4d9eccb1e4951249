// The batcher: turns runs of stored rows into tensors.
#pragma once

#include "framework/data/chunk_stream.h"

namespace oarlock {

// Stored rows in the order in which they are to be used. Shuffles and page views only make orders.
struct RowOrder {
  std::vector<SharedChunk> chunks;  // keeps the rows alive
  std::vector<RowRun> runs;
  // Where the next two are in use, each run is one row.
  std::vector<bool> starts_page;
  std::vector<RowRun> donors;  // for each run, where it takes its `shuffled` slots from
  std::vector<bool> shuffled;  // for each used slot
};

class RecordBatch final : public Batch {
 public:
  explicit RecordBatch(std::shared_ptr<const DataSpec> spec) : spec_(std::move(spec)) {}

  // Adds `rows`, which are all or part of run `index` of an order.
  void Add(const std::shared_ptr<const RowOrder>& order, size_t index, const RowRun& rows);
  const std::vector<RowRun>& runs() const { return runs_; }

  int64_t rows() const override { return rows_; }
  void Fill(std::span<Tensor* const> tensors) const override;
  std::string PlaceOf(int64_t row) const override;
  std::string IdOf(int64_t row) const override { return Row(row).Text(kIdField); }
  std::string ContentOf(int64_t row) const override { return Row(row).Text(kContentField); }
  uint64_t UserOf(int64_t row) const override { return Row(row).user(); }

 private:
  RowRun Row(int64_t row) const;
  void FillSlot(size_t slot, Offsets& offsets, Tensor& tensor) const;
  Dims DenseDims(size_t slot, int64_t values) const;
  void FillRankOffsets(Tensor& tensor) const;

  std::shared_ptr<const DataSpec> spec_;
  std::vector<std::shared_ptr<const RowOrder>> orders_;
  std::vector<RowRun> runs_;
  std::vector<int64_t> run_starts_;
  std::vector<RowRun> donors_;
  std::vector<int64_t> page_starts_;  // empty if each row is a page
  int64_t rows_ = 0;
};

}  // namespace oarlock
