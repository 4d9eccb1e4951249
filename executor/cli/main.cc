// Reads the command line, sets up what every command shares, and turns errors into exit statuses.
#include <absl/strings/numbers.h>
#include <glog/logging.h>

#include <csignal>
#include <iostream>
#include <thread>

#include "executor/cli/help.h"
#include "executor/runtime/plugins.h"
#include "executor/runtime/profiler.h"
#include "framework/base/allowed_files.h"
#include "framework/base/causes.h"
#include "framework/base/version.h"
#include "kernels/math/precision.h"

DEFINE_int32(threads, 0, "threads to use; by default the cores allowed");
DEFINE_string(device, "cpu", "cpu, cuda[:N], or sim[:SEED] for the simulated device");
DEFINE_uint64(seed, 0, "the seed of every random op");
DEFINE_string(precision, "fp32", "fp32, or bf16 for the factors of large products");
DEFINE_bool(passes, true, "fold constants and fuse ops");
DEFINE_string(disable_fusion, "", "fusions to leave out, separated by commas");
DEFINE_string(disable_library, "", "kernel libraries to leave out: cudnn, cuda, onednn, cpu");
DEFINE_string(force_kernel, "", "OP=LIBRARY pairs, separated by commas");
DEFINE_bool(check_nan_inf, false, "check feeds and every op's outputs, without passes");
DEFINE_string(op_library, "", "op plug-ins to load, separated by commas");
DEFINE_string(allow_files, "",
              "folders whose files the program's ops may read and write, separated by commas");
DEFINE_string(profile, "", "write a Chrome trace to this file, and print the time by op");
DEFINE_bool(distributed, false, "train as one rank of a job that mpirun starts");
DEFINE_string(report, "", "write a JSON report to this file");

namespace oarlock::cli {
namespace {

constexpr int kMostThreads = 1024;

Names FlagsOf(const Command& command) {
  Names names;
  for (const FlagGroup& group : command.flags)
    std::ranges::move(group.List(), std::back_inserter(names));
  return names;
}

// gflags' own parser exits with status 1, and knows nothing of commands. Returns the other words.
Names SetFlags(const Command& command, std::span<const std::string> words) {
  const Names allowed = FlagsOf(command);
  Names rest;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!word->starts_with('-')) {
      rest.push_back(*word);
      continue;
    }
    const size_t equals = word->find('=');
    std::string name = word->substr(0, equals).erase(0, word->starts_with("--") ? 2 : 1);
    std::ranges::replace(name, '-', '_');
    if (std::ranges::count(allowed, name) == 0) {
      throw UsageError(Cat(command.name, " has no flag ", word->substr(0, equals),
                           Suggestion(name, allowed, "--")));
    }
    std::string value = word->substr(equals + 1);
    if (equals == std::string::npos) {
      const bool has_next = word + 1 != words.end();
      const bool is_bool = FlagNamed(name).type == "bool";
      RequireUsage(has_next || is_bool, "--", name, " needs a value");
      value =
          !is_bool || (has_next && (word[1] == "true" || word[1] == "false")) ? *++word : "true";
    }
    RequireUsage(!gflags::SetCommandLineOption(FlagNamed(name).name.c_str(), value.c_str()).empty(),
                 "--", name, " cannot be ", Quoted(value));
  }
  return rest;
}

// Ranks on one machine share its cores, unless mpirun has bound each to some.
int CoresOfThisRank() {
  const char* const neighbours = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  int ranks = 1;
  if (Ranks() == nullptr || neighbours == nullptr || !absl::SimpleAtoi(neighbours, &ranks))
    return AllowedCores();

  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cores / std::max(ranks, 1), 1, AllowedCores());
}

RunOptions OptionsFromFlags() try {
  Require(FLAGS_threads >= 0 && FLAGS_threads <= kMostThreads, "--threads must be from 1 to ",
          kMostThreads);
  Require(FLAGS_precision == "fp32" || FLAGS_precision == "bf16",
          "--precision must be fp32 or bf16");
  LOG_IF(WARNING, FLAGS_precision == "bf16" && !HasBFloat16())
      << "this processor has no bf16 instructions; running in fp32";
  DeviceName::Parse(FLAGS_device);
  RunOptions options;
  options.device = FLAGS_device;
  options.passes = FLAGS_passes;
  options.threads = FLAGS_threads > 0 ? FLAGS_threads : CoresOfThisRank();
  options.precision = FLAGS_precision == "bf16" ? Precision::kBFloat16 : Precision::kFloat32;
  options.seed = FLAGS_seed;
  options.check_nan_inf = FLAGS_check_nan_inf;
  for (const std::string& name : Items(FLAGS_disable_fusion)) options.disabled_fusions.insert(name);
  for (const std::string& name : Items(FLAGS_disable_library))
    options.disabled_libraries.insert(ParseLibrary(name));
  for (const std::string& pair : Items(FLAGS_force_kernel)) {
    const size_t equals = pair.find('=');
    Require(equals != std::string::npos, "--force_kernel takes OP=LIBRARY, not ", Quoted(pair));
    options.forced_kernels[pair.substr(0, equals)] = ParseLibrary(pair.substr(equals + 1));
  }
  return options;
} catch (const Error& error) {
  throw UsageError(error.what());
}

// A run over data then ends as any failure does: with its commands stopped and no partial file.
// Ranks read on, and stop together. A second signal ends it at once.
void StopOnSignals() {
  struct sigaction action{};
  action.sa_handler = [](int) {
    Signalled() = true;
    if (Ranks() == nullptr) InterruptReaders();
  };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

void Execute(const Command& command, std::span<const std::string> words) {
  const Names arguments = SetFlags(command, words);
  const std::string_view wanted = command.argument;
  const size_t most = wanted.empty() ? 0 : 1;
  if (arguments.size() > most)
    throw UsageError(Cat("unexpected argument ", Quoted(arguments[most])));
  RequireUsage(arguments.size() == most || wanted.starts_with('['), command.name, " needs a ",
               wanted);
  if (FLAGS_distributed && JoinRanks().rank() != 0) {
    FLAGS_report = FLAGS_profile = "";
    FLAGS_minloglevel = google::GLOG_WARNING;
  }
  Invocation invocation{arguments.empty() ? "" : arguments[0], OptionsFromFlags()};
  for (const std::string& path : {FLAGS_report, FLAGS_profile}) {
    if (!path.empty()) RequireWritable(path);
  }
  for (const std::string& path : Items(FLAGS_op_library)) LoadOpLibrary(path);
  const Names folders = Items(FLAGS_allow_files);
  AllowFiles({folders.begin(), folders.end()});
  if (!FLAGS_data.empty()) StopOnSignals();
  Profiler profiler;
  if (!FLAGS_profile.empty()) invocation.options.observer = &profiler;
  const ThreadBudget budget(invocation.options.threads);
  const Stopwatch stopwatch;
  command.run(invocation);
  invocation.report.emplace("seconds", stopwatch.seconds());
  if (!FLAGS_profile.empty()) {
    profiler.WriteTrace(FLAGS_profile);
    std::cerr << profiler.Summary();
  }
  if (!FLAGS_report.empty()) {
    const std::string text =
        invocation.report.dump(1, ' ', false, Report::error_handler_t::replace) + '\n';
    WriteFileAtomically(FLAGS_report, [&](File& file) { file.Write(text); }, Sync::kNo);
  }
  Require(invocation.failure.empty(), invocation.failure);
}

void Main(Names words) {
  const std::vector<Command> commands = {
      RunCommand(),    TrainCommand(),   BenchCommand(),   ScanCommand(),    RankSlotsCommand(),
      CheckCommand(),  ExplainCommand(), InspectCommand(), ConvertCommand(), ExportCommand(),
      RecordCommand(), VerifyCommand(),  DiffCommand(),    OpsCommand()};
  if (!words.empty() && words[0] == "help") words[0] = "--help";
  const bool help = std::erase_if(words, [](const std::string& word) {
                      return word == "--help" || word == "-h";
                    }) > 0;
  if (words.empty() && help) return Print(Overview(commands));
  RequireUsage(!words.empty(), "no command was given\n\n", Overview(commands));
  if (words[0] == "--version") return Print(Cat("oarlock ", kVersion, '\n'));
  const auto command = std::ranges::find(commands, words[0], &Command::name);
  if (command == commands.end()) {
    Names names;
    std::ranges::transform(commands, std::back_inserter(names), &Command::name);
    throw UsageError(Cat("there is no command ", Quoted(words[0]), Suggestion(words[0], names),
                         "\n`oarlock --help` lists them"));
  }
  help ? Print(Help(*command)) : Execute(*command, std::span(words).subspan(1));
}

}  // namespace
}  // namespace oarlock::cli

int main(int argc, char** argv) {
  // A closed pipe or a size limit becomes an error from the write.
  for (const int signal : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_IGN));
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  google::InstallPrefixFormatter([](std::ostream& out, const google::LogMessage& message, void*) {
    out << (message.severity() == google::GLOG_INFO ? "note:" : "warning:");
  });
  try {
    oarlock::cli::Main({argv + 1, argv + argc});
    if (oarlock::Ranks() != nullptr) oarlock::Ranks()->Leave();
    return 0;
  } catch (const std::exception& error) {
    const std::string rank =
        oarlock::Ranks() != nullptr ? oarlock::Cat("rank ", oarlock::ThisRank(), ": ") : "";
    std::cerr << oarlock::Cat("error: ", rank, oarlock::CauseOf(error), '\n');
    return dynamic_cast<const oarlock::cli::UsageError*>(&error) != nullptr ? 2 : 1;
  }
}
