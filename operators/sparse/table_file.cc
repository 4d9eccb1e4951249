#include "operators/sparse/table_file.h"

#include <xxhash.h>

#include <array>
#include <cmath>
#include <optional>

#include "framework/base/communicator.h"
#include "framework/program/model_files.h"
#include "operators/sparse/table_shards.h"

namespace oarlock {
namespace {

constexpr std::string_view kMagic = "OARLKTBL";
constexpr uint32_t kVersion = 1;
constexpr int64_t kPieceBytes = 8 << 20;
constexpr int64_t kMostWidth = 1 << 24;

// After the magic. Then come each column's width, name length and name; zeros up to a multiple of
// 8; the rows; the candidates; and the XXH3 of all that.
struct Header {
  uint32_t version;
  uint32_t columns;
  uint64_t rows;
  uint64_t candidates;
  double age;
};

template <class T>
void Append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

std::string_view Take(std::string_view& bytes, uint64_t count, uint64_t each = 1) {
  Require(count <= bytes.size() / each, "it is shorter than its header says");
  const std::string_view taken = bytes.substr(0, count * each);
  bytes.remove_prefix(taken.size());
  return taken;
}

template <class T>
T TakeValue(std::string_view& bytes) {
  T value{};
  std::memcpy(&value, Take(bytes, sizeof(T)).begin(), sizeof(T));
  return value;
}

class Writer {
 public:
  explicit Writer(const Path& path) {
    XXH3_64bits_reset(hash_.get());
    if (ThisRank() != 0) return;
    std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
    file_.emplace(path, "wb");
  }

  void Write(std::string_view bytes) {
    if (!file_) return;
    XXH3_64bits_update(hash_.get(), bytes.begin(), bytes.size());
    file_->Write(bytes);
  }

  // The first `width` values of each record, of all ranks, a piece at a time.
  void WriteRecords(const RowStore& store, int64_t width, const std::string& table) {
    const int64_t stride = RowStore::StrideFor(width);
    std::string piece;
    RankParts received;
    for (int64_t row = 0; OnAnyRank(row < store.rows());) {
      for (piece.clear(); row < store.rows() && std::ssize(piece) < kPieceBytes; ++row) {
        bool finite = true;
        for (const float value : std::span(store.values(row), width))
          finite &= std::isfinite(value);
        Require(finite, "the row of id ", static_cast<uint64_t>(store.id(row)), " in table ",
                Quoted(table), " is not finite");
        piece.append(store.record(row), stride);
      }
      if (RankCount() == 1) {
        Write(piece);
        continue;
      }
      std::vector<int64_t> offsets(RankCount() + 1, std::ssize(piece));
      offsets[0] = 0;
      Ranks()->AllToAll(piece.data(), offsets, received);
      Write({received.bytes.data(), static_cast<size_t>(received.offsets.back())});
    }
  }

  void Finish() {
    if (!file_) return;
    const uint64_t checksum = XXH3_64bits_digest(hash_.get());
    file_->Write(&checksum, sizeof(checksum));
    file_->Close();
  }

 private:
  std::optional<File> file_;
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash_{XXH3_createState(),
                                                                 &XXH3_freeState};
};

// Calls fill(store, row, record) for each of the records that this rank owns.
RowStore OwnRecords(std::string_view records, int64_t stride, int64_t width,
                    FunctionRef<void(const RowStore&, int64_t, const char*)> fill) {
  RowStore store(width);
  const int rank = ThisRank();
  const int ranks = RankCount();
  for (const char* record = records.begin(); record != records.end(); record += stride) {
    if (OwnerOf(RowStore::IdIn(record), ranks) == rank) fill(store, store.Extend(1), record);
  }
  store.Index(0);
  return store;
}

std::string Describe(const std::vector<TableColumn>& columns) {
  std::vector<std::string> parts;
  parts.reserve(columns.size());
  for (const TableColumn& column : columns)
    parts.push_back(Cat(Quoted(column.name), " of width ", column.width));
  return Join(parts);
}

}  // namespace

Path TableFileIn(const Path& folder, const std::string& table) {
  return FileInside(folder, table + kTableExtension);
}

bool HoldsTable(const Path& folder, const std::string& table) {
  return std::filesystem::is_directory(folder) &&
         std::filesystem::exists(TableFileIn(folder, table));
}

void WriteTable(const HashedTable& table, TableParts parts, const Path& path) {
  const bool whole = parts == TableParts::kWhole;
  const auto columns = std::span(table.columns()).first(whole ? table.columns().size() : 1);
  std::array<int64_t, 2> counts = {table.rows().rows(), whole ? table.candidates().rows() : 0};
  SumOverRanks(counts.data(), counts.size());
  std::string head(kMagic);
  Append(head,
         Header{kVersion, static_cast<uint32_t>(columns.size()), static_cast<uint64_t>(counts[0]),
                static_cast<uint64_t>(counts[1]), table.age()});
  for (const TableColumn& column : columns) {
    Append(head, static_cast<uint32_t>(column.width));
    Append(head, static_cast<uint32_t>(column.name.size()));
    head += column.name;
  }
  head.resize((head.size() + 7) / 8 * 8);
  Writer writer(path);
  writer.Write(head);
  writer.WriteRecords(table.rows(), whole ? table.width() : columns[0].width, table.name());
  if (whole) writer.WriteRecords(table.candidates(), 1, table.name());
  writer.Finish();
}

TableFile::TableFile(const Path& path) : path_(path), pages_(std::make_shared<Pages>(path)) {
  Within(path.string(), [&] { Parse(); });
}

void TableFile::Parse() {
  const std::string_view all(pages_->data(), pages_->size());
  Require(all.starts_with(kMagic), "this is not a hashed table");
  std::string_view rest = all.substr(kMagic.size());
  const auto header = TakeValue<Header>(rest);
  Require(header.version == kVersion, "it has format version ", header.version,
          ", and this Oarlock reads version ", kVersion);
  std::string_view end = all.substr(all.size() - sizeof(uint64_t));
  Require(TakeValue<uint64_t>(end) == XXH3_64bits(all.begin(), all.size() - sizeof(uint64_t)),
          "it is damaged or cut short: its checksum does not match");
  for (uint32_t i = 0; i < header.columns; ++i) {
    const int64_t width = TakeValue<uint32_t>(rest);
    columns_.push_back({std::string(Take(rest, TakeValue<uint32_t>(rest))), width});
    width_ += width;
    Require(width > 0 && width_ <= kMostWidth, "a column has the width ", width);
  }
  Take(rest, (8 - (all.size() - rest.size()) % 8) % 8);
  rows_ = Take(rest, header.rows, RowStore::StrideFor(width_));
  candidates_ = Take(rest, header.candidates, RowStore::StrideFor(1));
  age_ = header.age;
  Require(rest.size() == sizeof(uint64_t) && width_ > 0 && std::isfinite(age_),
          "its header does not fit its contents");
}

void TableFile::RequireFits(const HashedTable& table, bool exact) const {
  const auto same = [](const TableColumn& a, const TableColumn& b) {
    return a.name == b.name && a.width == b.width;
  };
  Require(exact ? std::ranges::equal(columns_, table.columns(), same)
                : columns_[0].width == table.columns()[0].width,
          path_.string(), " holds ", Describe(columns_), ", but the program needs ",
          Describe(table.columns()));
}

void TableFile::Fill(HashedTable& table) const {
  struct Move {
    int64_t from, to, width;
  };
  std::vector<Move> moves;
  int64_t from = 0;
  for (const TableColumn& theirs : columns_) {
    for (const TableColumn& ours : table.columns()) {
      const bool weights = &ours == table.columns().data();
      if (ours.width == theirs.width && (from == 0 ? weights : ours.name == theirs.name))
        moves.push_back({from, table.OffsetOf(ours.name, ours.width), ours.width});
    }
    from += theirs.width;
  }
  const auto fill_row = [&](const RowStore& store, int64_t row, const char* record) {
    if (moves.size() != table.columns().size()) table.StartRow(store, row, RowStore::IdIn(record));
    std::memcpy(store.record(row), record, RowStore::kHeadBytes);
    for (const Move& move : moves) {
      std::memcpy(store.values(row) + move.to, record + RowStore::StrideFor(move.from),
                  move.width * sizeof(float));
    }
  };
  const auto copy = [](const RowStore& store, int64_t row, const char* record) {
    std::memcpy(store.record(row), record, store.stride());
  };
  table.Replace(OwnRecords(rows_, RowStore::StrideFor(width_), table.width(), fill_row),
                OwnRecords(candidates_, RowStore::StrideFor(1), 1, copy), age_);
}

std::shared_ptr<HashedTable> TableFile::Mapped(const std::string& name) const {
  auto table = std::make_shared<HashedTable>(name);
  for (const TableColumn& column : columns_)
    table->AddColumn({table->columns().empty() ? name : column.name, column.width});
  table->Replace(RowStore(width_, pages_, rows_), RowStore(1), age_);
  return table;
}

void FillFromPlain(HashedTable& table, const std::map<std::string, Tensor>& columns) {
  const int64_t height = columns.at(table.name()).dims()[0];
  RowStore store(table.width());
  for (int64_t id = 0; id < height; ++id) {
    if (OwnerOf(id, RankCount()) == ThisRank()) table.StartRow(store, store.Extend(1), id);
  }
  for (const auto& [name, tensor] : columns) {
    Require(tensor.dims()[0] == height, Quoted(name), " has another height than its table");
    const int64_t width = tensor.dims()[1];
    const int64_t offset = table.OffsetOf(name, width);
    for (int64_t row = 0; row < store.rows(); ++row)
      std::copy_n(tensor.data<float>() + store.id(row) * width, width, store.values(row) + offset);
  }
  store.Index(0);
  table.Replace(std::move(store), RowStore(1), 0);
}

}  // namespace oarlock
