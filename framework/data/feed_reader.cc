#include "framework/data/feed_reader.h"

#include <algorithm>

#include "framework/base/parallel.h"

namespace oarlock {

FeedReader::FeedReader(const FeedDesc& desc, const StreamOptions& options)
    : stream_(desc, options), slots_(desc.UsedSlots()), states_(slots_.size()) {}

bool FeedReader::Advance() {
  Part last = parts_.empty() ? Part{} : std::move(parts_.back());
  parts_.clear();
  batch_rows_ = 0;
  while (batch_rows_ < stream_.desc().batch_size) {
    if (!last.chunk || last.end == last.chunk->rows()) {
      last = {stream_.Next(), 0, 0};
      if (!last.chunk) break;
    }
    last.begin = last.end;
    last.end = std::min(last.chunk->rows(), last.begin + stream_.desc().batch_size - batch_rows_);
    batch_rows_ += last.end - last.begin;
    if (last.end > last.begin) parts_.push_back(last);
  }
  rows_used_ += batch_rows_;
  return batch_rows_ > 0;
}

std::string FeedReader::PlaceOf(int64_t row) const {
  for (const Part& part : parts_) {
    if (row < part.end - part.begin) return stream_.Place(*part.chunk, part.chunk->lines[part.begin + row]);
    row -= part.end - part.begin;
  }
  Fail("the batch has no such row");
}

// The parser has checked widths that are declared. Any other is that of the first row.
Dims FeedReader::DenseDims(size_t slot) {
  const FeedSlot& declared = slots_[slot];
  Dims dims = declared.type().dims;
  if (declared.width() == kUnknown) {
    SlotState& state = states_[slot];
    if (state.width == kUnknown) state.width = state.offsets[1];
    for (int64_t row = 0; row < batch_rows_; ++row) {
      const int64_t count = state.offsets[row + 1] - state.offsets[row];
      if (count == state.width) continue;
      Fail(PlaceOf(row), ": slot ", Quoted(declared.name), " is dense and has ", state.width,
           " values in the first row, but ", count, " here");
    }
    int64_t& open = *std::find(dims.begin() + 1, dims.end(), kUnknown);
    open = 1;
    if (state.width % dims.width() != 0) {
      Fail(PlaceOf(0), ": the ", state.width, " values of slot ", Quoted(declared.name),
           " do not fill its shape ", declared.shape);
    }
    open = state.width / dims.width();
  }
  return dims.With(0, batch_rows_);
}

void FeedReader::FillSlot(size_t slot, Tensor& tensor) {
  SlotState& state = states_[slot];
  state.offsets.resize(batch_rows_ + 1);
  int64_t* offset = state.offsets.data();
  for (const Part& part : parts_) {
    const uint32_t* from = part.chunk->columns[slot].offsets.data();
    const int64_t shift = *offset - from[part.begin];
    for (int64_t row = part.begin; row < part.end; ++row) *++offset = from[row + 1] + shift;
  }
  const bool is_float = slots_[slot].is_float;
  const DataType dtype = is_float ? DataType::kFloat32 : DataType::kInt64;
  if (slots_[slot].dense) {
    tensor.Resize(dtype, DenseDims(slot));
  } else {
    tensor.Resize(dtype, {*offset, 1});
    if (state.lod.empty() || state.lod[0] != state.offsets) state.lod = LoD::OneLevel(state.offsets);
  }
  tensor.set_lod(state.lod);
  tensor.Allocate();
  const auto copy = [&]<class T>(const std::vector<T> Column::* values) {
    T* to = tensor.mutable_data<T>();
    for (const Part& part : parts_) {
      const Column& column = part.chunk->columns[slot];
      const T* from = (column.*values).data();
      to = std::copy(from + column.offsets[part.begin], from + column.offsets[part.end], to);
    }
  };
  is_float ? copy(&Column::floats) : copy(&Column::ids);
}

void FeedReader::Fill(std::span<Tensor* const> tensors) {
  ParallelFor(std::ssize(tensors), 8 * batch_rows_, [&](int64_t begin, int64_t end) {
    for (int64_t slot = begin; slot < end; ++slot) {
      if (tensors[slot] != nullptr) FillSlot(slot, *tensors[slot]);
    }
  });
}

}  // namespace oarlock
