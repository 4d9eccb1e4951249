#include "framework/data/conversion.h"

#include <absl/strings/str_format.h>

#include <charconv>

#include "framework/base/parallel.h"
#include "framework/data/binary_dataset.h"

namespace oarlock {
namespace {

constexpr int64_t kCellsPerChunk = int64_t{1} << 16;

// Enough to pay for a chunk's table of columns, unless the rows are very wide.
int64_t RowsPerChunk(const FeedDesc& desc) {
  constexpr int64_t kMostDenseValues = int64_t{1} << 22;
  int64_t width = 1;
  for (const FeedSlot& slot : desc.slots) width += std::max<int64_t>(slot.width(), 0);
  return std::min(std::max<int64_t>(kCellsPerChunk / std::ssize(desc.slots), 64),
                  std::max<int64_t>(kMostDenseValues / width, 1));
}

template <class Number>
void AppendNumber(std::string& text, Number number) {
  char digits[32];
  text.append(digits, std::to_chars(digits, std::end(digits), number).ptr);
  text += ' ';
}

void AppendLine(const DataSpec& spec, const RowRun& row, std::string& text) {
  for (const RowField field : PrefixesOf(spec.desc)) {
    const std::string word =
        field == kKeyField ? absl::StrFormat("%016x%016x", row.Value(kKeyField), row.search_id())
                           : row.Text(field);
    if (word.empty() || word.find_first_of(" \t\r\n") != std::string::npos) {
      Fail(PlaceName(spec.files, row.Value(kPlaceField)), ": ", Quoted(word),
           " is not one word, so MultiSlot text cannot hold it");
    }
    text += Cat("1 ", word, ' ');
  }
  for (size_t slot = 0; slot < spec.outputs.size(); ++slot) {
    const ColumnView view = row.chunk->column(kRowFields + slot);
    AppendNumber(text, view.Length(row.begin));
    for (int64_t i = view.Start(row.begin), end = view.Start(row.begin + 1); i < end; ++i) {
      spec.outputs[slot].is_float ? AppendNumber(text, BitsFloat(view.Value(i)))
                                  : AppendNumber(text, view.Value(i));
    }
  }
  text.back() = '\n';
}

// One thread's share of the output.
struct Part {
  explicit Part(const FeedDesc& desc) : rows(desc) {}

  void Make(const DataSpec& spec, DataForm form) {
    text.clear();
    for (const RowRun& run : batch->runs()) {
      for (int64_t i = 0; i < run.rows(); ++i) {
        if (form == DataForm::kMultiSlotText) {
          AppendLine(spec, run.Row(i), text);
          continue;
        }
        rows.BeginRow();
        for (size_t column = 0; column < rows.column_cells().size(); ++column)
          rows.CopyCell(column, run.Row(i));
        rows.EndRow(rows.rows());
      }
    }
    rows.Seal(chunk);
  }

  std::unique_ptr<RecordBatch> batch;
  RowBuilder rows;
  RecordChunk chunk;
  std::string text;
};

}  // namespace

FeedDesc ConvertedDesc(const FeedDesc& desc, DataForm form) {
  FeedDesc result = desc;
  result.slots = desc.UsedSlots();
  result.pipe_command.clear();
  result.parser_library.clear();
  if (std::ranges::count(result.slots, desc.uid_slot, &FeedSlot::name) == 0)
    result.uid_slot.clear();
  if (form == DataForm::kBinary) return result;
  result.format = TextFormat::kMultiSlot;
  result.header = result.skip_unknown = false;
  result.delimiter = '\t';
  if (desc.preset().instant) result.name.clear();
  for (FeedSlot& slot : result.slots) {
    slot.words = {};
    if (std::ranges::count(slot.shape, kUnknown) > 1) slot.shape = {};
  }
  return result;
}

RowAccount ConvertDataset(const DataSpec& source, DataForm form, File& file) {
  FeedDesc desc = source.desc;
  Require(!desc.UsedSlots().empty(), "the descriptor marks no slot as used");
  // Merging by id needs the feed class, since that decides which slots a row fills.
  if (!desc.preset().instant && !source.options.merge_by_id) desc.name.clear();
  desc.rank_offset.clear();
  desc.batch_size = desc.pv_batch_size = RowsPerChunk(desc);
  Dataset dataset(desc, source.files, source.options);
  std::optional<DatasetWriter> writer;
  if (form == DataForm::kBinary) writer.emplace(file, ConvertedDesc(source.desc, form));
  std::deque<Part> parts;
  for (int thread = 0; thread < Threads(); ++thread) parts.emplace_back(desc);
  RowAccount total;
  dataset.ForEachPass([&](Dataset& pass) {
    const std::unique_ptr<RecordReader> reader = pass.ReadRecords();
    for (size_t count = parts.size(); count == parts.size();) {
      count = 0;
      while (count < parts.size() && (parts[count].batch = reader->NextRecords())) ++count;
      ParallelTasks(static_cast<int64_t>(count),
                    [&](int64_t i) { parts[i].Make(pass.spec(), form); });
      for (size_t i = 0; i < count; ++i)
        writer ? writer->Write(parts[i].chunk) : file.Write(parts[i].text);
    }
    total += reader->account();
  });
  if (writer) writer->Finish();
  return total;
}

}  // namespace oarlock
