#include <absl/strings/str_format.h>

#include "executor/cli/data_flags.h"
#include "executor/cli/progress.h"
#include "executor/runtime/field_dump.h"
#include "framework/data/statistics.h"

DEFINE_bool(distinct, false, "count each slot's distinct ids, which takes time and memory");
DEFINE_string(ids_output, "", "a new folder for the sparse slots' distinct ids, a file a shard");
DEFINE_int32(shards, 1, "an id goes to the shard that is its remainder");

namespace oarlock::cli {
namespace {

constexpr int kMostShards = 99999;
constexpr size_t kListedBadRows = 1000;

void DescribeSlots(const std::vector<FeedSlot>& slots,
                   const std::vector<SlotStatistics>& statistics, Report& report) {
  std::string text =
      absl::StrFormat("%-24s %-7s %12s %8s %9s %9s %9s %10s  %s\n", "slot", "type", "values",
                      "filled", "shortest", "mean", "longest", "distinct", "range");
  // Adding by name would search all the names before.
  auto& entries = (report["slots"] = Report::object()).get_ref<Report::object_t&>();
  entries.reserve(slots.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    const SlotStatistics& slot = statistics[i];
    if (slots[i].narrow || slot.sequences == 0) continue;
    const auto rows = static_cast<double>(slot.sequences);
    Report& entry = entries
                        .emplace_back(slots[i].name, Report{{"values", slot.values},
                                                            {"filled_rows", slot.lengths.filled},
                                                            {"shortest", slot.lengths.shortest},
                                                            {"longest", slot.lengths.longest}})
                        .second;
    std::string range;
    const auto add_range = [&](const auto& bounds) {
      range = Cat(bounds.first, " to ", bounds.second);
      entry.update({{"least", bounds.first}, {"greatest", bounds.second}});
    };
    if (slot.values > 0) slots[i].is_float ? add_range(slot.floats) : add_range(slot.ids);
    if (slot.distinct) entry["distinct"] = *slot.distinct;
    text += absl::StrFormat("%-24s %-7s %12d %7.1f%% %9d %9.2f %9d %10s  %s\n",
                            AsCell(slots[i].name), slots[i].is_float ? "float" : "uint64",
                            slot.values, 100 * static_cast<double>(slot.lengths.filled) / rows,
                            slot.lengths.shortest, static_cast<double>(slot.values) / rows,
                            slot.lengths.longest, slot.distinct ? Cat(*slot.distinct) : "-", range);
  }
  Print(text);
}

std::string DescribeFiles(const Names& names, const std::vector<FileSummary>& files,
                          Report& report) {
  std::string text;
  for (size_t i = 0; i < files.size(); ++i) {
    const FileSummary& file = files[i];
    text += absl::StrFormat("%s: %d rows, %d rejected, %d bytes, %.3f s\n", AsCell(names[i]),
                            file.rows, file.rejected, file.bytes, file.seconds);
    report["files"].push_back({{"name", names[i]},
                               {"rows", file.rows},
                               {"rejected", file.rejected},
                               {"bytes", file.bytes},
                               {"seconds", file.seconds}});
  }
  return text;
}

void WriteIds(const std::vector<std::vector<uint64_t>>& shards) {
  WriteFolderAtomically(FLAGS_ids_output, [&](const Path& folder) {
    for (size_t shard = 0; shard < shards.size(); ++shard) {
      File file(folder / absl::StrFormat("shard-%05d", shard), "wb");
      for (const uint64_t id : shards[shard]) file.Write(Cat(id, '\n'));
      file.Close();
    }
  });
}

void Scan(Invocation& invocation) {
  RequireUsage(!FLAGS_data.empty(), "scan needs --data");
  RequireUsage(FLAGS_shards > 0 && FLAGS_shards <= kMostShards, "--shards must be from 1 to ",
               kMostShards);
  const bool writes_ids = !FLAGS_ids_output.empty();
  Require(!writes_ids || !std::filesystem::exists(FLAGS_ids_output), "--ids_output ",
          FLAGS_ids_output, " exists already");
  const FeedDesc desc = StandaloneDescriptor();
  Report& report = invocation.report;
  DataScanner scanner(desc.Outputs(), FLAGS_distinct || writes_ids);
  DataOptions listing = DataOptionsFor(invocation.options);
  listing.on_reject = [listed = std::make_shared<size_t>()](const RejectedRow& row) {
    if (++*listed <= kListedBadRows) Print(Cat(AsCell(row.place), ": ", row.reason, '\n'));
  };
  RowAccount rows;
  std::string files;
  int64_t held_ids = 0;
  int64_t held_bytes = 0;
  WithRejectedRows(listing, [&](const DataOptions& options) {
    Dataset data(desc, DataFiles(FLAGS_data), options);
    Progress progress("scan");
    const Stopwatch stopwatch;
    data.ForEachPass([&](Dataset& pass) {
      const std::unique_ptr<BatchReader> reader = pass.Read();
      scanner.Scan(*reader, [&] { progress.Update(*reader); });
      rows += reader->account();
      if (const auto* records = dynamic_cast<const RecordReader*>(reader.get()))
        files += DescribeFiles(pass.spec().files, records->files(), report);
      if (!pass.loaded()) return;
      held_ids = std::max(held_ids, pass.held_ids());
      held_bytes = std::max(held_bytes, pass.held_bytes());
    });
    ReportRows(report, rows, stopwatch.seconds());
    progress.Finish(rows);
  });
  Print(Cat(files, rows, '\n'));
  if (held_bytes > 0) {
    Print(Cat(held_ids, " ids were held in memory; the rows took ", held_bytes, " bytes\n"));
    report.update({{"held_ids", held_ids}, {"held_bytes", held_bytes}});
  }
  if (rows.used > 0) DescribeSlots(desc.Outputs(), scanner.Statistics(), report);
  if (writes_ids) WriteIds(scanner.DistinctIds(FLAGS_shards));
}

}  // namespace

Command ScanCommand() {
  return {"scan",
          "",
          "Checks data files without a program, and describes their slots.",
          "It uses the parser and the batcher that training uses, and lists the bad rows that\n"
          "--max_bad_rows allows. If the descriptor marks no slot as used, all are shown.",
          {{"Flags", "distinct ids_output shards threads seed precision report"},
           kDataFlags,
           kDatasetFlags},
          &Scan};
}

}  // namespace oarlock::cli
