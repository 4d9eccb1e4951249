#include <absl/strings/str_format.h>

#include "executor/cli/command.h"
#include "executor/cli/progress.h"

namespace oarlock::cli {
namespace {

struct SlotStatistics {
  int64_t values = 0;
  int64_t filled_rows = 0;
  int64_t shortest = INT64_MAX;
  int64_t longest = 0;
  std::pair<uint64_t, uint64_t> ids{UINT64_MAX, 0};
  std::pair<float, float> floats{INFINITY, -INFINITY};

  void Add(const Tensor& batch) {
    values += batch.numel();
    for (int64_t row = 0, rows = batch.lod().empty() ? 0 : batch.lod().Sequences(0); row < rows;
         ++row) {
      AddRows(1, batch.lod()[0][row + 1] - batch.lod()[0][row]);
    }
    if (batch.lod().empty()) AddRows(batch.dims()[0], batch.dims().width());
    IsFloat(batch.dtype()) ? Widen(floats, batch) : Widen(ids, batch);
  }

  void AddRows(int64_t count, int64_t length) {
    filled_rows += length > 0 ? count : 0;
    shortest = std::min(shortest, length);
    longest = std::max(longest, length);
  }

  template <class T>
  static void Widen(std::pair<T, T>& range, const Tensor& batch) {
    auto [low, high] = range;
    for (const T value : std::span(static_cast<const T*>(batch.raw()), batch.numel())) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
    range = {low, high};
  }
};

void Scan(Invocation& invocation) {
  RequireUsage(!FLAGS_data.empty(), "scan needs --data");
  FeedDesc desc = DescriptorFor({}, nullptr);
  if (desc.UsedSlots().empty()) desc.UseSlots({"all"});
  const std::vector<std::string> files = DataFiles(FLAGS_data);
  Progress progress("scan", files);
  const Stopwatch stopwatch;
  FeedReader reader(desc, {files, FLAGS_max_bad_rows});
  const std::vector<FeedSlot>& slots = reader.slots();
  std::vector<Tensor> batch(slots.size());
  std::vector<Tensor*> pointers;
  pointers.reserve(batch.size());
  for (Tensor& tensor : batch) pointers.push_back(&tensor);
  std::vector<SlotStatistics> statistics(slots.size());
  while (reader.Advance()) {
    reader.Fill(pointers);
    ParallelFor(std::ssize(slots), 8 * reader.batch_rows(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) statistics[i].Add(batch[i]);
    });
    progress.Update(reader);
  }
  const RowAccount rows = reader.account();
  invocation.report.update({{"rows", ToReport(rows)}, {"seconds", stopwatch.seconds()}});
  progress.Finish(rows);
  Print(Cat(rows, '\n'));
  if (rows.used == 0) return;
  Print(absl::StrFormat("%-24s %-7s %12s %8s %9s %9s %9s  %s\n", "slot", "type", "values", "filled",
                        "shortest", "mean", "longest", "range"));
  for (size_t i = 0; i < slots.size(); ++i) {
    const SlotStatistics& slot = statistics[i];
    const auto used = static_cast<double>(rows.used);
    const std::string range = slot.values == 0 ? ""
                              : slots[i].is_float
                                  ? Cat(slot.floats.first, " to ", slot.floats.second)
                                  : Cat(slot.ids.first, " to ", slot.ids.second);
    Print(absl::StrFormat("%-24s %-7s %12d %7.1f%% %9d %9.2f %9d  %s\n", slots[i].name,
                          slots[i].is_float ? "float" : "uint64", slot.values,
                          100 * static_cast<double>(slot.filled_rows) / used, slot.shortest,
                          static_cast<double>(slot.values) / used, slot.longest, range));
    invocation.report["slots"][slots[i].name] = {{"values", slot.values},
                                                 {"filled_rows", slot.filled_rows},
                                                 {"shortest", slot.shortest},
                                                 {"longest", slot.longest}};
  }
}

}  // namespace

Command ScanCommand() {
  return {"scan",
          "",
          "Parses data files without a program, and describes their slots.",
          "It uses the parser that training uses. If the descriptor marks no slot as used, all are "
          "shown.",
          Cat(kDataFlags, "threads precision report"),
          &Scan};
}

}  // namespace oarlock::cli
