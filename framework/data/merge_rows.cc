#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "framework/data/dataset.h"

namespace oarlock {
namespace {

constexpr int64_t kCellsPerChunk = 32768;

using Group = absl::InlinedVector<RowRun, 2>;

std::vector<Group> GroupById(const std::vector<SharedChunk>& chunks) {
  absl::flat_hash_map<std::string, size_t> numbers;
  std::vector<Group> groups;
  for (const SharedChunk& chunk : chunks) {
    RequireNotInterrupted();
    for (int64_t index = 0; index < chunk->rows; ++index) {
      const RowRun row = AllRows(*chunk).Row(index);
      const auto [entry, fresh] = numbers.emplace(row.Text(kIdField), groups.size());
      if (fresh) groups.emplace_back();
      groups[entry->second].push_back(row);
    }
  }
  return groups;
}

// The row whose values the merged row takes, or null if two rows fill a sparse slot.
const RowRun* Giver(const Group& group, size_t column, const FeedSlot& slot, bool zero_pads) {
  const RowRun* giver = nullptr;
  const RowRun* fallback = group.data();
  for (const RowRun& row : group) {
    const ColumnView view = row.chunk->column(column);
    const int64_t length = view.Length(row.begin);
    bool fills = length > 0 && !slot.dense && !zero_pads;
    for (int64_t i = 0; i < length && !fills; ++i) {
      const uint64_t value = view.At(row.begin, i);
      fills = slot.is_float ? BitsFloat(value) != 0 : value != 0;
    }
    if (fills && giver != nullptr && !slot.dense) return nullptr;
    if (fills) giver = &row;
    if (length > 0) fallback = &row;
  }
  return giver != nullptr ? giver : fallback;
}

// Returns why it could not, or nothing.
std::string Merge(const DataSpec& spec, const Group& group, bool zero_pads, RowBuilder& rows) {
  const int64_t size = spec.options.merge_size;
  if (size > 0 && std::ssize(group) != size)
    return Cat("is on ", group.size(), " rows, but a group must have ", size);
  rows.BeginRow();
  for (size_t field = 0; field < kRowFields; ++field) rows.CopyCell(field, group[0]);
  for (size_t column = kRowFields; column < rows.column_cells().size(); ++column) {
    const FeedSlot& slot = spec.outputs[column - kRowFields];
    const RowRun* giver = Giver(group, column, slot, zero_pads);
    if (giver == nullptr) return Cat("is on two rows that fill slot ", Quoted(slot.name));
    rows.CopyCell(column, *giver);
  }
  rows.EndRow(group[0].Value(kPlaceField));
  return {};
}

}  // namespace

std::vector<SharedChunk> MergeRowsById(const DataSpec& spec, const std::vector<SharedChunk>& chunks,
                                       RowAccount& account) {
  const bool zero_pads = spec.desc.preset().pads_emptied;
  RowBuilder rows(spec.desc);
  std::vector<SharedChunk> merged;
  const auto seal = [&] {
    RequireNotInterrupted();
    auto chunk = std::make_shared<RecordChunk>();
    rows.Seal(*chunk);
    merged.push_back(std::move(chunk));
  };
  for (const Group& group : GroupById(chunks)) {
    const std::string fault = Merge(spec, group, zero_pads, rows);
    if (rows.rows() * std::ssize(rows.column_cells()) >= kCellsPerChunk) seal();
    if (fault.empty()) continue;
    for (const RowRun& row : group) {
      --account.used;
      ReportRejected(spec.options,
                     {PlaceName(spec.files, row.Value(kPlaceField)),
                      Cat("the instance id ", Quoted(row.Text(kIdField)), ' ', fault)},
                     ++account.rejected);
    }
  }
  if (rows.rows() > 0) seal();
  return merged;
}

}  // namespace oarlock
