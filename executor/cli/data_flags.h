// The flags that say what data to read and how, and what commands do with them.
#pragma once

#include "executor/cli/command.h"

namespace oarlock::cli {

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
