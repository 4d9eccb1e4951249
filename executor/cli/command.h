// What the commands share. Each command is a file that defines its own flags and one Command.
#pragma once

#include <gflags/gflags.h>

#include <atomic>
#include <chrono>
#include <nlohmann/json.hpp>
#include <string>

#include "executor/runtime/data_pass.h"
#include "executor/runtime/executor.h"

DECLARE_string(data);
DECLARE_string(feed);
DECLARE_string(fetch);
DECLARE_string(output);
DECLARE_string(params);

namespace oarlock::cli {

// The command line itself is wrong: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

template <class... Parts>
void RequireUsage(bool condition, const Parts&... parts) {
  if (!condition) throw UsageError(Cat(parts...));
}

using Report = nlohmann::ordered_json;

struct Invocation {
  std::string argument;  // the word after the command
  RunOptions options;
  Report report = Report::object();
  std::string failure;  // ends the command with status 1, once the report is written
};

struct Command {
  const char* name;
  const char* argument;  // "MODEL", "[TYPE]" if it may be left out, or ""
  const char* summary;
  const char* details;
  std::string flags;  // separated by spaces
  void (*run)(Invocation& invocation);
};

// Groups of flags.
inline constexpr char kPlanFlags[] =
    " device precision passes disable_fusion disable_library force_kernel op_library report ";
inline constexpr char kRunFlags[] = " threads seed check_nan_inf profile ";
inline constexpr char kDataFlags[] =
    " data feed_desc batch_size use_slots max_bad_rows rejected allow_exec parse_ins_id"
    " parse_content parse_logkey in_memory files_per_pass shuffle shuffle_buffer sample_rate"
    " shuffle_slots merge_by_id merge_size merge_pages pages_by_search_id pv_batch_size"
    " dump_walks ";

Command RunCommand();
Command TrainCommand();
Command BenchCommand();
Command ScanCommand();
Command RankSlotsCommand();
Command CheckCommand();
Command ExplainCommand();
Command InspectCommand();
Command ConvertCommand();
Command ExportCommand();
Command RecordCommand();
Command VerifyCommand();
Command DiffCommand();
Command OpsCommand();

gflags::CommandLineFlagInfo FlagNamed(const std::string& name);
// The items of a comma-separated flag.
Names Items(const std::string& list);
std::vector<std::string> DataFiles(const std::string& list);
// From --feed_desc, or else beside the model or job, or else from a binary dataset, or else from
// the program; with the flags that change it applied.
FeedDesc DescriptorFor(const Path& model, const Program* program);
bool HasDescriptor(const Path& model);
// From --fetch, or else the program's fetch ops.
Names FetchNames(const Program& program);

Report ToReport(const RowAccount& rows);
// Among several ranks, only rank 0 prints.
void Print(std::string_view text);
// Whether SIGINT or SIGTERM has come.
std::atomic<bool>& Signalled();

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace oarlock::cli
