#include "framework/data/binary_dataset.h"

#include <xxhash.h>

#include "framework/base/causes.h"

namespace oarlock {
namespace {

constexpr uint64_t kMostChunkRows = uint64_t{1} << 20;

struct BlockHeader {
  uint64_t size;
  uint64_t rows;
  uint64_t checksum;  // XXH3 of the payload, seeded with the rows
};

static_assert(sizeof(BlockHeader) == 24 && sizeof(PackedColumn) == 24);

template <class T>
T ReadPlain(std::string_view bytes) {
  Require(bytes.size() >= sizeof(T), "the binary dataset is cut short");
  T value;
  memcpy(&value, bytes.data(), sizeof(T));
  return value;
}

SharedBytes TakeBlock(InputFile& file) {
  const uint64_t size = ReadPlain<BlockHeader>(file.Peek(sizeof(BlockHeader)).bytes).size;
  Require(size <= UINT32_MAX, "the binary dataset is damaged: a block has ", size, " bytes");
  SharedBytes block = file.Peek(sizeof(BlockHeader) + size);
  Require(block.bytes.size() >= sizeof(BlockHeader) + size, "the binary dataset is cut short");
  block.bytes = block.bytes.substr(0, sizeof(BlockHeader) + size);
  file.Skip(block.bytes.size());
  return block;
}

std::string_view CheckedPayload(std::string_view block) {
  const auto header = ReadPlain<BlockHeader>(block);
  block.remove_prefix(sizeof(header));
  Require(XXH3_64bits_withSeed(block.data(), block.size(), header.rows) == header.checksum,
          "the binary dataset is damaged: a block has the wrong checksum");
  return block;
}

FeedDesc ReadStoredDesc(InputFile& file) {
  file.Skip(kDatasetMagic.size());
  const auto version = ReadPlain<uint32_t>(file.Peek(sizeof(uint32_t)).bytes);
  Require(version == kDatasetVersion, "it is a binary dataset of version ", version,
          ", but this Oarlock reads version ", kDatasetVersion);
  file.Skip(sizeof(version));
  const SharedBytes block = TakeBlock(file);
  FeedDesc stored = ParseFeedDesc(CheckedPayload(block.bytes));
  Require(stored.pipe_command.empty() && stored.parser_library.empty(),
          "the binary dataset is damaged: its descriptor runs code");
  return stored;
}

// A checksum does not make a file trustworthy: no column may reach outside its chunk.
bool IsSound(const PackedColumn& column, const RecordChunk& chunk) {
  const uint64_t room = chunk.bytes.size() - kPackedPadding;
  if (column.value_bytes > 8 || column.offset_bytes > 4 ||
      column.offsets_at + (chunk.rows + 1) * column.offset_bytes > room) {
    return false;
  }
  const ColumnView view(column, chunk.bytes.begin());
  int64_t falls = 0;
  int64_t last = 0;
  for (int64_t row = 0; column.offset_bytes > 0 && row <= chunk.rows; ++row) {
    const int64_t start = view.Start(row);
    falls |= start - std::exchange(last, start);
  }
  const uint64_t count = view.Start(chunk.rows);
  return falls >= 0 && count <= kMostChunkValues &&
         column.values_at + count * column.value_bytes <= room;
}

bool RulesApply(const RowBuilder& rows, const RecordChunk& chunk) {
  const FeedPreset preset = rows.desc().preset();
  for (size_t i = kRowFields; i < chunk.columns.size(); ++i) {
    const FeedSlot& slot = rows.desc().slots[rows.column_cells()[i] - kRowFields];
    const PackedColumn& column = chunk.columns[i];
    if (slot.dense ? slot.width() != kUnknown &&
                         (column.offset_bytes > 0 || column.shortest != slot.width())
                   : MayDropValues(preset, slot, column)) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<FeedDesc> StoredFeedDesc(const std::string& file) {
  if (!std::filesystem::is_regular_file(file)) return std::nullopt;
  return WhileReading(file, [&]() -> std::optional<FeedDesc> {
    const std::atomic<bool> cancelled = false;
    InputFile input(file, "", false, cancelled);
    if (!input.StartsWith(kDatasetMagic)) return std::nullopt;
    return ReadStoredDesc(input);
  });
}

std::shared_ptr<const DatasetLayout> ReadDatasetHeader(InputFile& file, const FeedDesc& desc) {
  const FeedDesc stored = ReadStoredDesc(file);
  Require(std::ranges::includes(PrefixesOf(stored), PrefixesOf(desc)),
          "the binary dataset lacks an instance id, content or log key that is asked for");
  Require(desc.uid_slot.empty() || desc.uid_slot == stored.uid_slot || stored.uid_slot.empty(),
          "the binary dataset was written with the uid_slot ", Quoted(stored.uid_slot));
  auto layout = std::make_shared<DatasetLayout>(kRowFields + stored.slots.size());
  for (size_t field = 0; field < kRowFields; ++field) layout->columns.push_back(field);
  std::map<std::string_view, const FeedSlot*> by_name;
  for (const FeedSlot& slot : stored.slots) by_name[slot.name] = &slot;
  for (const FeedSlot& slot : desc.slots) {
    if (!slot.used) continue;
    const FeedSlot* found = by_name[slot.name];
    if (found == nullptr) Fail("the binary dataset has no slot ", Quoted(slot.name));
    if (found->is_float != slot.is_float ||
        (slot.words != WordRule() && slot.words != found->words))
      Fail("slot ", Quoted(slot.name), " was converted with another type or rule than it has now");
    layout->columns.push_back(kRowFields + (found - stored.slots.data()));
  }
  return layout;
}

SharedBytes NextDatasetChunk(InputFile& file, int64_t& rows) {
  SharedBytes block = TakeBlock(file);
  const auto header = ReadPlain<BlockHeader>(block.bytes);
  if (header.size > 0) {
    Require(header.rows <= kMostChunkRows, "the binary dataset is damaged: a block has ",
            header.rows, " rows");
    rows += static_cast<int64_t>(header.rows);
    return block;
  }
  CheckedPayload(block.bytes);
  Require(std::cmp_equal(header.rows, rows), "the binary dataset is damaged: it holds ", rows,
          " rows, but was written with ", header.rows);
  Require(file.Peek(1).bytes.empty(), "the binary dataset goes on after its end");
  return {};
}

void OpenDatasetChunk(const FilePiece& piece, RowBuilder& rows, ParsedPiece& result) {
  const std::string_view payload = CheckedPayload(piece.bytes);
  const size_t table = piece.layout->stored_columns * sizeof(PackedColumn);
  constexpr char kDamaged[] = "the binary dataset is damaged: a column lies outside its block";
  Require(payload.size() >= table + kPackedPadding, kDamaged);
  RecordChunk& chunk = *result.chunk;
  result.lines = chunk.rows = static_cast<int64_t>(ReadPlain<BlockHeader>(piece.bytes).rows);
  chunk.bytes = payload.substr(table);
  chunk.mapping = piece.owner;
  chunk.columns.clear();
  for (const size_t stored : piece.layout->columns) {
    chunk.columns.push_back(ReadPlain<PackedColumn>(payload.substr(stored * sizeof(PackedColumn))));
    Require(IsSound(chunk.columns.back(), chunk), kDamaged);
  }
  const ColumnView places = chunk.column(kPlaceField);
  for (int64_t row = 0; row < chunk.rows; ++row) {
    Require(places.Length(row) == 1 && std::cmp_equal(places.At(row), row),
            "the binary dataset is damaged: its rows are not numbered in order");
  }
  if (!RulesApply(rows, chunk)) return;
  for (int64_t row = 0; row < chunk.rows; ++row) {
    try {
      rows.BeginRow();
      for (size_t i = 0; i < chunk.columns.size(); ++i) rows.CopyCell(i, AllRows(chunk).Row(row));
      rows.EndRow(row);
    } catch (const Error& error) {
      result.bad_rows.push_back({row, error.what()});
    }
  }
  result.values_dropped = rows.Seal(chunk, rows.desc().preset());
}

DatasetWriter::DatasetWriter(File& file, const FeedDesc& desc) : file_(file) {
  file.Write(kDatasetMagic);
  file.Write(&kDatasetVersion, sizeof(kDatasetVersion));
  WriteBlock(0, ToString(desc));
}

void DatasetWriter::WriteBlock(uint64_t rows, std::string_view payload) {
  const BlockHeader header{payload.size(), rows,
                           XXH3_64bits_withSeed(payload.data(), payload.size(), rows)};
  file_.Write(&header, sizeof(header));
  file_.Write(payload);
}

void DatasetWriter::Write(const RecordChunk& chunk) {
  std::string payload(reinterpret_cast<const char*>(chunk.columns.data()),
                      chunk.columns.size() * sizeof(PackedColumn));
  WriteBlock(chunk.rows, payload.append(chunk.bytes));
  rows_ += chunk.rows;
}

void DatasetWriter::Finish() { WriteBlock(rows_, {}); }

}  // namespace oarlock
