// The flags that say what data to read and how, and what commands do with them.
#pragma once

#include "executor/cli/command.h"

namespace oarlock::cli {

inline constexpr FlagGroup kDataFlags = {
    "Reading rows",
    "data feed_desc batch_size use_slots max_bad_rows rejected allow_exec parse_ins_id"
    " parse_content parse_logkey"};
inline constexpr FlagGroup kDatasetFlags = {
    "Holding, shuffling and merging rows",
    "in_memory files_per_pass shuffle shuffle_buffer sample_rate shuffle_slots merge_by_id"
    " merge_size merge_pages pages_by_search_id pv_batch_size dump_walks"};

Names DataFiles(const std::string& list);

// Whether --feed_desc names one, or there is one beside the model or job.
bool HasDescriptor(const Path& model);
// That one, or else that of a binary dataset, or else one made from the program's inputs; with the
// flags that change it applied.
FeedDesc DescriptorFor(const Path& model, const Program* program);

// The flags of a dataset's operations apply to --data; evaluation only needs to see every row.
enum class DataUse : uint8_t { kMain, kEvaluation };

DataOptions DataOptionsFor(const RunOptions& options, DataUse use = DataUse::kMain);

// The descriptor of a command without a program. If it marks no slot as used, all are.
FeedDesc StandaloneDescriptor();

// The name of an output that each of several ranks writes: FILE.0, FILE.1, ...
std::string OfThisRank(const std::string& file);

// Runs `work`, which is to make its data sets with these options. The rows that they reject go to
// the file of --rejected, once each.
void WithRejectedRows(DataOptions options, FunctionRef<void(const DataOptions&)> work);

void ReportRows(Report& report, const RowAccount& rows, double seconds);

}  // namespace oarlock::cli
