#include "framework/data/record_batch.h"

#include <numeric>

#include "framework/base/parallel.h"

namespace oarlock {
namespace {

// A float tensor is written as its bits.
using FloatWord [[gnu::may_alias]] = uint32_t;

}  // namespace

void RecordBatch::Add(const std::shared_ptr<const RowOrder>& order, size_t index,
                      const RowRun& rows) {
  if (orders_.empty() || orders_.back() != order) orders_.push_back(order);
  if (!order->starts_page.empty() && order->starts_page[index]) page_starts_.push_back(rows_);
  if (!order->donors.empty()) donors_.push_back(order->donors[index]);
  runs_.push_back(rows);
  run_starts_.push_back(std::exchange(rows_, rows_ + rows.rows()));
}

RowRun RecordBatch::Row(int64_t row) const {
  Require(row >= 0 && row < rows_, "the batch has no row ", row);
  const size_t run = std::ranges::upper_bound(run_starts_, row) - run_starts_.begin() - 1;
  return runs_[run].Row(row - run_starts_[run]);
}

std::string RecordBatch::PlaceOf(int64_t row) const {
  return PlaceName(spec_->files, Row(row).Value(kPlaceField));
}

// The rows were checked as they were read, unless they bring sizes of their own.
Dims RecordBatch::DenseDims(size_t slot, int64_t values) const {
  const FeedSlot& declared = spec_->outputs[slot];
  Dims dims = declared.type().dims;
  if (rows_ == 0) {
    std::ranges::replace(dims, kUnknown, 1);
    return dims.With(0, 0);
  }
  const auto open_sizes = [](const FeedSlot& other) -> int64_t {
    return other.shape.empty() ? 0
                               : std::count(other.shape.begin() + 1, other.shape.end(), kUnknown);
  };
  if (open_sizes(declared) > 0 && spec_->desc.preset().instant) {
    int64_t index = 0;
    for (const FeedSlot& other : std::span(spec_->outputs).first(slot)) index += open_sizes(other);
    for (int axis = 1; axis < dims.rank(); ++axis) {
      if (dims[axis] != kUnknown) continue;
      const uint64_t size = runs_[0].Value(kSizesField, index);
      for (int64_t row = 0; row < rows_; ++row) {
        const uint64_t own = Row(row).Value(kSizesField, index);
        if (own == size && size <= UINT32_MAX) continue;
        Fail(PlaceOf(row), ": slot ", Quoted(declared.name), " has the size ", own,
             ", but its batch began with ", size);
      }
      dims[axis] = static_cast<int64_t>(size);
      ++index;
    }
  }
  if (dims.width() == kUnknown) dims[0] = rows_;
  int64_t& open = *std::ranges::find(dims, kUnknown);
  open = 1;
  if (dims.numel() <= 0 || values % dims.numel() != 0) {
    Fail(PlaceOf(0), ": the batch's ", values, " values of slot ", Quoted(declared.name),
         " do not fill its shape ", declared.shape);
  }
  open = values / dims.numel();
  return dims;
}

void RecordBatch::FillSlot(size_t slot, Offsets& offsets, Tensor& tensor) const {
  const FeedSlot& declared = spec_->outputs[slot];
  const size_t column = kRowFields + slot;
  const std::vector<RowRun>& runs =
      !donors_.empty() && orders_[0]->shuffled[slot] ? donors_ : runs_;
  offsets.resize(rows_ + 1);
  int64_t* offset = offsets.data();
  int64_t values = *offset = 0;
  for (const RowRun& run : runs) {
    const ColumnView view = run.chunk->column(column);
    const int64_t shift = values - view.Start(run.begin);
    values = view.Start(run.end) + shift;
    if (declared.dense) continue;
#pragma GCC unroll 4
    for (int64_t row = run.begin; row < run.end; ++row) *++offset = view.Start(row + 1) + shift;
  }
  const DataType dtype = declared.is_float ? DataType::kFloat32 : DataType::kInt64;
  if (declared.dense) {
    tensor.Resize(dtype, DenseDims(slot, values));
    tensor.set_lod({});
  } else {
    if (spec_->desc.line_is_batch) {
      offsets.resize(values + 1);
      std::iota(offsets.begin(), offsets.end(), 0);
    }
    tensor.Resize(dtype, {values, 1});
    // Slots with one value a row keep their LoD from batch to batch.
    if (tensor.lod().levels() != 1 || tensor.lod()[0] != offsets)
      tensor.set_lod(LoD::OneLevel(offsets));
  }
  tensor.Allocate();
  const auto unpack = [&](auto* to) {
    for (const RowRun& run : runs) to = run.chunk->column(column).Unpack(run.begin, run.end, to);
  };
  declared.is_float ? unpack(static_cast<FloatWord*>(tensor.mutable_raw()))
                    : unpack(tensor.mutable_data<int64_t>());
}

void RecordBatch::FillRankOffsets(Tensor& tensor) const {
  const FeedDesc& desc = spec_->desc;
  const int64_t width = 2 * desc.max_rank + 1;
  tensor.Resize(DataType::kInt32, {rows_, width});
  tensor.set_lod({});
  tensor.Allocate();
  auto* const table = tensor.mutable_data<int32_t>();
  std::fill_n(table, tensor.numel(), -1);
  std::vector<int32_t> peers(width);
  const int64_t pages = page_starts_.empty() ? rows_ : std::ssize(page_starts_);
  const auto start = [&](int64_t page) {
    return page == pages ? rows_ : page_starts_.empty() ? page : page_starts_[page];
  };
  for (int64_t page = 0; page < pages; ++page) {
    std::ranges::fill(peers, -1);
    for (int64_t row = start(page); row < start(page + 1); ++row) {
      const RowRun stored = Row(row);
      const int64_t rank = stored.rank();
      if (rank < 1 || rank > desc.max_rank ||
          std::ranges::count(desc.cmatches, stored.cmatch()) == 0)
        continue;
      table[row * width] = peers[2 * rank - 1] = static_cast<int32_t>(rank);
      peers[2 * rank] = static_cast<int32_t>(row);
    }
    for (int64_t row = start(page); row < start(page + 1); ++row) {
      if (table[row * width] > 0)
        std::copy(peers.begin() + 1, peers.end(), table + row * width + 1);
    }
  }
}

void RecordBatch::Fill(std::span<Tensor* const> tensors) const {
  Require(tensors.size() == spec_->outputs.size(), "the batch has ", spec_->outputs.size(),
          " slots, not ", tensors.size());
  ParallelFor(std::ssize(tensors), 8 * rows_, [&](int64_t begin, int64_t end) {
    Offsets offsets;
    for (int64_t slot = begin; slot < end; ++slot) {
      if (tensors[slot] == nullptr) continue;
      spec_->outputs[slot].narrow ? FillRankOffsets(*tensors[slot])
                                  : FillSlot(slot, offsets, *tensors[slot]);
    }
  });
}

}  // namespace oarlock
