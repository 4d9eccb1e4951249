#include "executor/runtime/regression.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <chrono>

#include "executor/runtime/hashed_program.h"
#include "executor/runtime/manifest.h"
#include "framework/base/causes.h"
#include "framework/program/model_files.h"
#include "operators/sparse/table_file.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

constexpr Manifest kCase("case", 1);
constexpr char kProgram[] = "__model__";
constexpr char kFeeds[] = "feed.npz";
constexpr char kExpected[] = "expected.npz";

// One batch, as `oarlock run` computes it.
struct OneRun {
  OneRun(const Model& model, const NamedVariables& feeds, Names fetch, const RunOptions& options) {
    if (fetch.empty()) fetch = model.program.FetchNames();
    Require(!fetch.empty(), "the program has no fetch ops, so its outputs must be named");
    const auto plan = Compile(model.program, RequestFor(model.program, {&feeds, 1}, fetch), options,
                              Purpose::kScore);
    parameters = plan->Parameters();
    Scope scope;
    model.LoadInto(scope, parameters);
    Executor executor(scope, options);
    executor.Run(plan, feeds);
    results = executor.Fetch(fetch);
  }

  Names parameters;
  NamedVariables results;
};

// A line for each output that is not as recorded.
Names Replay(const Path& folder, RunOptions options, const Tolerance& tolerance) {
  Require(absl::SimpleAtoi(kCase.Read(folder)["seed"], &options.seed), "the case has no seed");
  const NamedVariables expected = ReadNpz(folder / kExpected);
  Names fetch;
  for (const auto& [name, value] : expected) fetch.push_back(name);
  const OneRun run(Model::Load(folder / kProgram, folder), ReadNpz(folder / kFeeds), fetch,
                   options);
  Names faults;
  for (const auto& [name, wanted] : expected) {
    const Variable& got = run.results.at(name);
    const std::string difference =
        got.has_tensor() && got.tensor().dtype() != wanted.tensor().dtype()
            ? Cat("is ", got, " instead of ", wanted)
            : DescribeDifference(wanted, got, tolerance);
    if (!difference.empty()) faults.push_back(Cat(Quoted(name), ' ', difference));
  }
  return faults;
}

// A folder that has lost its manifest is still a case, so that it fails and is not skipped.
bool IsCase(const Path& folder) { return kCase.IsIn(folder) || fs::exists(folder / kExpected); }

// XML holds only UTF-8, without control characters, U+FFFE and U+FFFF.
std::string AsXml(const std::string& text) {
  Names lines = absl::StrSplit(text, '\n');
  for (std::string& line : lines) {
    line = absl::StrReplaceAll(Printable(line), {{"&", "&amp;"},
                                                 {"<", "&lt;"},
                                                 {">", "&gt;"},
                                                 {"\"", "&quot;"},
                                                 {"\xef\xbf\xbe", "?"},
                                                 {"\xef\xbf\xbf", "?"}});
  }
  return Join(lines, "&#10;");
}

void Change(RunOptions& options, const std::string& key, const std::string& value) {
  const auto require = [&](bool valid) { Require(valid, key, " cannot be ", Quoted(value)); };
  if (key == "device") {
    DeviceName::Parse(options.device = value);
  } else if (key == "passes") {
    require(absl::SimpleAtob(value, &options.passes));
  } else if (key == "precision") {
    require(value == "fp32" || value == "bf16");
    options.precision = value == "bf16" ? Precision::kBFloat16 : Precision::kFloat32;
  } else if (key == "kernel") {
    options.disabled_libraries = {kLibraries, std::ranges::find(kLibraries, ParseLibrary(value))};
  } else if (key == "threads") {
    require(absl::SimpleAtoi(value, &options.threads) && options.threads > 0 &&
            options.threads <= 1024);
  } else if (key == "seed") {
    require(absl::SimpleAtoi(value, &options.seed));
  } else if (key == "disable_library") {
    options.disabled_libraries.insert(ParseLibrary(value));
  } else if (key == "disable_fusion") {
    options.disabled_fusions.insert(value);
  } else if (key == "force_kernel") {
    const std::pair<std::string, std::string> pair = absl::StrSplit(value, '=');
    options.forced_kernels[pair.first] = ParseLibrary(pair.second);
  } else {
    Fail("there is no setting ", Quoted(key),
         "; they are device, passes, precision, kernel, threads, seed, disable_library, "
         "disable_fusion and force_kernel");
  }
}

// Sees each value that an op of the program writes, under a key that no plan changes.
class WriteWatcher final : public StepObserver {
 public:
  struct Write {
    std::string op, variable, step;
    Variable value;
  };
  using Key = std::tuple<std::string, std::string, int64_t>;  // op, variable, turn of a loop

  WriteWatcher(const Program& program, std::function<void(const Key&, Write)> take)
      : program_(program), take_(std::move(take)) {}

  void Before(const Step&, Frame&) override {}
  void After(const Step& step, Frame& frame) override {
    for (const Use& use : step.op->outputs()) {
      const Variable& value = frame.variable(*use.slot);
      const Origin* writer = WriterOf(step, use.variable);
      if (writer == nullptr || !value.has_tensor() || !value.has_value()) continue;
      const std::string op = ToString(*writer);
      take_({op, use.variable, turns_[{op, use.variable}]++},
            {op, use.variable, Cat(step.Title(), " on ", step.KernelName()), value.CopyTo({})});
    }
  }

 private:
  const Origin* WriterOf(const Step& step, const std::string& variable) const {
    const Origin* last = nullptr;
    for (const Origin& member : step.members) {
      const Names outputs = program_.blocks[member.block].ops[member.index].AllOutputs();
      if (std::ranges::count(outputs, variable) > 0 &&
          (last == nullptr || member.index > last->index))
        last = &member;
    }
    return last;
  }

  const Program& program_;
  std::function<void(const Key&, Write)> take_;
  std::map<std::pair<std::string, std::string>, int64_t> turns_;
};

}  // namespace

NamedVariables RecordCase(const Model& model, const NamedVariables& feeds, const Names& fetch,
                          const RunOptions& options, const Path& folder) {
  const OneRun run(model, feeds, fetch, options);
  Scope scope;
  model.LoadInto(scope, run.parameters);
  Program program = model.program;
  std::set<std::string> files = {kProgram, kFeeds, kExpected};
  Names tables = PulledTables(program);
  std::erase_if(tables, [&](auto& name) { return FindTable(scope, name) == nullptr; });
  for (const std::string& name : tables) files.insert(name + kTableExtension);
  MoreFiles more{files};
  more.names.insert(kCase.name());
  Program used;
  const std::set<std::string> parameters(run.parameters.begin(), run.parameters.end());
  for (const auto& [name, var] : program.StoredVars()) {
    if (!parameters.contains(name)) continue;
    used.blocks[0].vars[name] = *var;
    files.insert(name);
  }
  UnhashTables(program);
  more.write = [&](const Path& draft) {
    WriteFileAtomically(draft / kProgram,
                        [&](File& file) { file.Write(SerializeProgram(program)); });
    WriteNpz(draft / kFeeds, feeds);
    WriteNpz(draft / kExpected, run.results);
    for (const std::string& name : tables)
      WriteTable(*FindTable(scope, name), TableParts::kWeights, TableFileIn(draft, name));
    kCase.Write(draft, files, {{"seed", Cat(options.seed)}});
  };
  SaveParameters(used, scope, folder, more);
  return run.results;
}

std::vector<CaseResult> VerifyCases(const Path& folder, const RunOptions& options,
                                    const Tolerance& tolerance) {
  Require(fs::is_directory(folder), folder.string(), ": no such folder");
  std::map<std::string, Path> cases;
  if (IsCase(folder)) cases[fs::canonical(folder).filename()] = folder;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_directory() && IsCase(*entry)) {
      cases[entry->path().lexically_relative(folder)] = *entry;
    }
  }
  Require(!cases.empty(), folder.string(), " holds no case; `oarlock record` writes one");
  std::vector<CaseResult> results;
  for (const auto& [name, path] : cases) {
    CaseResult& result = results.emplace_back(name);
    const auto start = std::chrono::steady_clock::now();
    try {
      result.message = Join(Replay(path, options, tolerance), "\n");
      if (!result.message.empty()) result.status = CaseResult::kFailed;
    } catch (const std::exception& error) {
      result = {name, CaseResult::kError, CauseOf(error)};
    }
    result.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return results;
}

std::string AsJUnit(const std::vector<CaseResult>& results) {
  std::string xml = absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      " <testsuite name=\"oarlock\" tests=\"%d\" failures=\"%d\" errors=\"%d\">\n",
      results.size(), std::ranges::count(results, CaseResult::kFailed, &CaseResult::status),
      std::ranges::count(results, CaseResult::kError, &CaseResult::status));
  for (const CaseResult& result : results) {
    xml += absl::StrFormat(R"(  <testcase classname="oarlock" name="%s" time="%.3f">)",
                           AsXml(result.name), result.seconds);
    if (result.status != CaseResult::kPassed) {
      xml += absl::StrFormat(R"(<%1$s message="%2$s">%2$s</%1$s>)",
                             result.status == CaseResult::kFailed ? "failure" : "error",
                             AsXml(result.message));
    }
    xml += "</testcase>\n";
  }
  return xml + " </testsuite>\n</testsuites>\n";
}

RunOptions ChangedOptions(RunOptions options, std::string_view changes) {
  for (const std::string_view item : absl::StrSplit(changes, ',', absl::SkipWhitespace())) {
    const size_t equals = item.find('=');
    Require(equals != std::string_view::npos, "a setting is KEY=VALUE, not ", Quoted(item));
    Change(options, std::string(absl::StripAsciiWhitespace(item.substr(0, equals))),
           std::string(absl::StripAsciiWhitespace(item.substr(equals + 1))));
  }
  return options;
}

Divergence Diff(const Model& model, const NamedVariables& feeds, const Names& fetch,
                const RunOptions& first, const RunOptions& second, const Tolerance& tolerance) {
  using Write = WriteWatcher::Write;
  const auto watch = [&](RunOptions options, const auto& take) {
    WriteWatcher watcher(model.program, take);
    options.observer = &watcher;
    return OneRun(model, feeds, fetch, options).results;
  };
  std::map<WriteWatcher::Key, Write> writes;
  const NamedVariables expected = watch(
      first, [&](const WriteWatcher::Key& key, Write write) { writes[key] = std::move(write); });
  Divergence result;
  const auto compare = [&](const WriteWatcher::Key& key, const Write& write) {
    const auto before = writes.extract(key);
    if (before.empty()) return;
    ++result.compared;
    if (result.found()) return;
    const std::string difference =
        DescribeDifference(before.mapped().value, write.value, tolerance);
    if (difference.empty()) return;
    result = {
        result.compared, write.op, write.variable, difference, {before.mapped().step, write.step}};
  };
  const NamedVariables actual =
      Within("in the second configuration", [&] { return watch(second, compare); });
  for (const auto& [name, value] : expected) {
    std::string difference = DescribeDifference(value, actual.at(name), tolerance);
    if (!difference.empty()) result.outputs[name] = std::move(difference);
  }
  return result;
}

}  // namespace oarlock
