// Reads small data sets whole, for the tests in this folder.
#pragma once

#include "framework/base/parallel.h"
#include "framework/data/conversion.h"
#include "tests/expectations.h"

namespace oarlock {

// A slot for each letter: u for ids, f for floats, d for two dense floats; x (ids) and y (floats)
// are unused. Each is named by its letter and position.
inline FeedDesc Slots(std::string_view kinds, const std::string& feed = "", int64_t batch = 100) {
  FeedDesc desc{feed, batch};
  for (const char kind : kinds) {
    desc.slots.push_back({Cat(kind, desc.slots.size()), kind != 'u' && kind != 'x', kind == 'd',
                          kind < 'x', kind == 'd' ? Dims{-1, 2} : Dims()});
  }
  return desc;
}

// "1 2|3" for the rows [1, 2] and [3].
inline std::string RowsOf(const Tensor& tensor) {
  Names rows;
  const int64_t count = tensor.lod().empty() ? tensor.dims()[0] : tensor.lod().Sequences(0);
  for (int64_t i = 0; i < count; ++i) {
    const Tensor row = tensor.Sequences(i, i + 1);
    rows.push_back(IsFloat(row.dtype()) ? Join(row.ToVector<float>(), " ")
                                        : Join(row.ToVector<int64_t>(), " "));
  }
  return Join(rows, "|");
}

struct Pass {
  explicit Pass(const std::unique_ptr<BatchReader>& reader) { Take(*reader); }
  // Each text is a file: part0, part1, ...
  Pass(const FeedDesc& desc, const Names& texts, const DataOptions& options = {}) {
    const TempFolder folder;
    Names files;
    for (const std::string& text : texts)
      files.push_back(folder.Write(Cat("part", files.size()), text));
    Take(*Dataset(desc, files, options).Read());
  }

  void Take(BatchReader& reader) {
    while (const std::unique_ptr<Batch> batch = reader.Next()) {
      batches.push_back(batch->Tensors(reader.slots().size()));
      sizes.push_back(batch->rows());
      for (int64_t row = 0; row < batch->rows(); ++row) {
        ids.push_back(batch->IdOf(row));
        contents.push_back(batch->ContentOf(row));
      }
    }
    account = reader.account();
  }

  Tensor Joined(size_t slot) const {
    std::vector<Tensor> parts;
    parts.reserve(batches.size());
    for (const auto& batch : batches) parts.push_back(batch[slot]);
    return MergeTensors(parts);
  }
  std::string operator[](size_t slot) const { return RowsOf(Joined(slot)); }

  // Every batch's dims, offsets and values.
  std::string Bytes() const {
    std::string bytes = Cat(sizes, ids, contents, account);
    for (const auto& batch : batches) {
      for (const Tensor& tensor : batch) {
        bytes += Cat(tensor.dtype(), tensor.dims(), tensor.lod().ToVectors());
        if (tensor.numel() > 0)
          bytes.append(static_cast<const char*>(tensor.raw()), tensor.bytes());
      }
    }
    return bytes;
  }

  std::vector<std::vector<Tensor>> batches;
  std::vector<int64_t> sizes;
  Names ids;
  Names contents;
  RowAccount account;
};

inline std::string Converted(const FeedDesc& desc, const std::string& text, DataForm form) {
  const TempFolder folder;
  WriteFileAtomically(folder / "out", [&](File& file) {
    ConvertDataset({desc, {folder.Write("in", text)}}, form, file);
  });
  return ReadFile(folder / "out");
}

}  // namespace oarlock
