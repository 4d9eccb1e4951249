// The global shuffle. Rows travel as the chunks in which they are then held.
#include <xxhash.h>

#include <map>

#include "framework/base/communicator.h"
#include "framework/data/dataset.h"

namespace oarlock {
namespace {

constexpr size_t kRoundBytes = size_t{16} << 20;
constexpr int64_t kCellsPerChunk = 32768;

// Followed by the chunk's columns and its bytes.
struct Parcel {
  int64_t from;  // shards
  int64_t to;
  int64_t rows;
  size_t bytes;
};

class Dealer {
 public:
  Dealer(const DataSpec& spec, int count)
      : spec_(spec), count_(count), builder_(spec.desc), outgoing_(RankCount()) {}

  // `chunks` were read from shard `from`.
  void Send(int64_t from, std::span<const SharedChunk> chunks) {
    std::vector<std::vector<RowRun>> hands(count_);
    for (const SharedChunk& chunk : chunks) {
      for (int64_t index = 0; index < chunk->rows; ++index) {
        const RowRun row = AllRows(*chunk).Row(index);
        hands[SeedFor(spec_.options.seed, KeyOf(from, row)) % count_].push_back(row);
      }
    }
    for (int to = 0; to < count_; ++to) {
      for (const RowRun& row : hands[to]) {
        builder_.BeginRow();
        for (size_t column = 0; column < columns(); ++column) builder_.CopyCell(column, row);
        builder_.EndRow(PlaceOf(from, row));
        if (builder_.rows() * columns() >= kCellsPerChunk) Seal(from, to);
      }
      if (builder_.rows() > 0) Seal(from, to);
    }
  }

  void Exchange() {
    std::string sent;
    std::vector<int64_t> offsets = {0};
    for (std::string& part : outgoing_)
      offsets.push_back(std::ssize(sent += std::exchange(part, {})));
    if (Ranks() == nullptr) return Receive(sent);
    RankParts received;
    Ranks()->AllToAll(sent.data(), offsets, received);
    Receive({received.bytes.data(), received.bytes.size()});
  }

  ShardRows Finish(size_t shards) {
    ShardRows rows(shards);
    for (auto& [route, chunk] : received_)
      rows[route.first / RankCount()].push_back(std::move(chunk));
    return rows;
  }

 private:
  size_t columns() const { return builder_.column_cells().size(); }

  uint64_t PlaceOf(int64_t shard, const RowRun& row) const {
    return (row.file() * count_ + shard) << kLineBits |
           row.Value(kPlaceField) % (uint64_t{1} << kLineBits);
  }

  uint64_t KeyOf(int64_t shard, const RowRun& row) const {
    const GlobalShuffle by = spec_.options.global_shuffle;
    if (by == GlobalShuffle::kUser) return row.user();
    if (by == GlobalShuffle::kSearch) return row.search_id();
    if (by == GlobalShuffle::kRandom) return PlaceOf(shard, row);
    const std::string id = row.Text(kIdField);
    return XXH3_64bits(id.data(), id.size());
  }

  void Seal(int64_t from, int64_t to) {
    RecordChunk chunk;
    builder_.Seal(chunk);
    const Parcel parcel{from, to, chunk.rows, chunk.bytes.size()};
    outgoing_[to % RankCount()]
        .append(reinterpret_cast<const char*>(&parcel), sizeof(parcel))
        .append(reinterpret_cast<const char*>(chunk.columns.data()),
                columns() * sizeof(PackedColumn))
        .append(chunk.bytes);
  }

  void Receive(std::string_view bytes) {
    const auto take = [&](void* to, size_t size) {
      bytes.remove_prefix(bytes.copy(static_cast<char*>(to), size));
    };
    while (!bytes.empty()) {
      Parcel parcel{};
      take(&parcel, sizeof(parcel));
      auto chunk = std::make_shared<RecordChunk>();
      chunk->rows = parcel.rows;
      chunk->columns.resize(columns());
      take(chunk->columns.data(), columns() * sizeof(PackedColumn));
      chunk->storage.resize(parcel.bytes);
      take(chunk->storage.data(), parcel.bytes);
      chunk->bytes = {chunk->storage.data(), parcel.bytes};
      received_.emplace(std::pair(parcel.to, parcel.from), std::move(chunk));
    }
  }

  const DataSpec& spec_;
  int count_;
  RowBuilder builder_;
  std::vector<std::string> outgoing_;  // for each rank
  std::multimap<std::pair<int64_t, int64_t>, SharedChunk> received_;
};

}  // namespace

// In rounds, each of which frees what it sent, so that the rows are never held twice.
ShardRows DealRows(const DataSpec& spec, ShardRows held, int count) {
  Dealer dealer(spec, count);
  size_t shard = 0;
  size_t next = 0;
  while (OnAnyRank(shard < held.size())) {
    if (shard < held.size()) {
      std::vector<SharedChunk> round;
      for (size_t bytes = 0; next < held[shard].size() && bytes < kRoundBytes; ++next)
        bytes += round.emplace_back(std::move(held[shard][next]))->bytes.size();
      dealer.Send(static_cast<int64_t>(ThisRank() + shard * RankCount()), round);
      if (next == held[shard].size()) {
        ++shard;
        next = 0;
      }
    }
    dealer.Exchange();
  }
  return dealer.Finish(held.size());
}

}  // namespace oarlock
