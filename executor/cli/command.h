// What the commands share. Each command is a file that defines its own flags and one Command.
#pragma once

#include <gflags/gflags.h>

#include <atomic>
#include <chrono>
#include <nlohmann/json.hpp>
#include <string>

#include "executor/runtime/data_pass.h"
#include "executor/runtime/executor.h"
#include "executor/runtime/model.h"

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

// Flags that --help lists under one title.
struct FlagGroup {
  Names List() const;

  const char* title;
  const char* names;  // separated by spaces
};

inline constexpr FlagGroup kPlanFlags = {
    "Ops and kernels",
    "device precision passes disable_fusion disable_library force_kernel op_library allow_files"};
inline constexpr FlagGroup kRunFlags = {"Running", "threads seed check_nan_inf profile report"};

struct Command {
  const char* name;
  const char* argument;  // "MODEL", "[TYPE]" if it may be left out, or ""
  const char* summary;
  const char* details;
  std::vector<FlagGroup> flags;
  void (*run)(Invocation& invocation);
};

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
// The MODEL of a command that computes outputs, with --params. Of a job, that is test_program,
// unless
// --fetch names what only main_program has, and the values are by default those in JOB/params.
Model LoadModel(const Path& path);
// The batch of --feed; empty without one.
NamedVariables Feeds();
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
