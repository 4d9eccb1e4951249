// `run` and `bench`.
#include <absl/strings/str_format.h>

#include "executor/cli/data_flags.h"
#include "executor/cli/progress.h"
#include "executor/cli/signature.h"
#include "executor/runtime/field_dump.h"
#include "framework/base/causes.h"
#include "framework/tensor/print.h"

DEFINE_double(seconds, 3, "how long to run");

namespace oarlock::cli {
namespace {

// A model with its plan and parameters, ready to run.
struct Loaded {
  Loaded(const Model& model, std::span<const NamedVariables> feeds, const RunOptions& options)
      : fetch(FetchNames(model.program)), executor(scope, options) {
    const bool has_effects = std::ranges::any_of(model.program.blocks[0].ops, [](const OpDesc& op) {
      const OpInfo* info = Registry::Get().Find(op.type);
      return op.type != "read" && info != nullptr && info->schema().side_effect;
    });
    Require(!fetch.empty() || has_effects,
            "the program has no fetch ops; name the variables to compute with --fetch");
    try {
      plan =
          Compile(model.program, RequestFor(model.program, feeds, fetch), options, Purpose::kScore);
    } catch (const Error& error) {
      Fail(error.what(), feeds.empty() ? "" : FeedAdvice(model.program, feeds[0]));
    }
    model.LoadInto(scope, plan->Parameters());
  }

  Names fetch;
  Scope scope;
  Executor executor;
  std::shared_ptr<const Plan> plan;
};

void PrintSummary(const NamedVariables& results) {
  for (const auto& [name, value] : results) {
    Print(Cat(Printable(name), ": ", value, '\n',
              value.has_tensor() ? FormatValues(value.tensor(), {.threshold = 24}) + '\n' : ""));
  }
}

void RunOneBatch(const Model& model, Invocation& invocation) {
  const NamedVariables feeds = Feeds();
  Loaded loaded(model, {&feeds, 1}, invocation.options);
  const Stopwatch stopwatch;
  loaded.executor.Run(loaded.plan, feeds);
  const NamedVariables results = loaded.executor.Fetch(loaded.fetch);
  invocation.report["seconds"] = stopwatch.seconds();
  if (FLAGS_output.empty()) return PrintSummary(results);
  if (FLAGS_output.ends_with(".npz")) return WriteNpz(FLAGS_output, results, Sync::kNo);
  const auto write = [&](File& file) {
    WriteRows(file, loaded.fetch, results, kUnknown,
              [](int64_t row) { return AsCell(Cat(FLAGS_feed, ':', row + 1)); });
  };
  WriteFileAtomically(FLAGS_output, write, Sync::kNo);
}

void RunOverData(Model model, const DataOptions& options, Invocation& invocation) {
  FeedDesc desc = DescriptorFor(invocation.argument, &model.program);
  BindReader(model.program, desc);
  Dataset data(desc, DataFiles(FLAGS_data), options);
  Loaded loaded(model, {}, invocation.options);
  const auto pass = [&](FunctionRef<void(const Batch&, const NamedVariables&)> take) {
    Progress progress("run");
    const Stopwatch stopwatch;
    RowAccount rows;
    data.ForEachPass([&](Dataset& part) {
      rows += RunPass(loaded.executor, loaded.plan, part.Read(), [&](const BatchReader& reader) {
        take(reader.batch(), loaded.executor.Fetch(loaded.fetch));
        progress.Update(reader);
      });
    });
    ReportRows(invocation.report, rows, stopwatch.seconds());
    progress.Finish(rows);
  };
  if (FLAGS_output.ends_with(".tsv")) {
    return WriteFileAtomically(FLAGS_output, [&](File& file) {
      pass([&](const Batch& batch, const NamedVariables& results) {
        DumpFields(file, desc, batch, loaded.fetch, results);
      });
    });
  }
  std::map<std::string, std::vector<Tensor>> batches;
  pass([&](const Batch&, const NamedVariables& results) {
    for (const auto& [name, value] : results)
      batches[name].push_back(Within(Quoted(name), [&] { return value.Get<Tensor>(); }));
  });
  Require(!batches.empty() || loaded.fetch.empty(), "--data ", FLAGS_data, " holds no rows");
  NamedVariables joined;
  for (auto& [name, parts] : batches)
    joined[name] = Within(Quoted(name), [&] { return MergeTensors(std::exchange(parts, {})); });
  FLAGS_output.empty() ? PrintSummary(joined) : WriteNpz(FLAGS_output, joined);
}

void Run(Invocation& invocation) {
  RequireUsage(FLAGS_feed.empty() || FLAGS_data.empty(), "give --feed or --data, not both");
  RequireUsage(
      FLAGS_output.empty() || FLAGS_output.ends_with(".npz") || FLAGS_output.ends_with(".tsv"),
      "--output must end in .npz or .tsv");
  if (!FLAGS_output.empty()) RequireWritable(FLAGS_output);
  Model model = LoadModel(invocation.argument);
  if (FLAGS_data.empty()) return RunOneBatch(model, invocation);
  WithRejectedRows(DataOptionsFor(invocation.options), [&](const DataOptions& options) {
    RunOverData(std::move(model), options, invocation);
  });
}

void Bench(Invocation& invocation) {
  RequireUsage(!Items(FLAGS_feed).empty(), "bench needs --feed; `oarlock check` lists the inputs");
  RequireUsage(FLAGS_seconds > 0 && std::isfinite(FLAGS_seconds), "--seconds must be positive");
  const Model model = LoadModel(invocation.argument);
  std::vector<NamedVariables> feeds;
  for (const std::string& file : ExpandFiles(Items(FLAGS_feed))) feeds.push_back(ReadNpz(file));
  Loaded loaded(model, feeds, invocation.options);
  const auto run = [&](const NamedVariables& feed) {
    loaded.executor.Run(loaded.plan, feed);
    if (loaded.executor.has_device()) loaded.executor.Fetch(loaded.fetch);
  };
  std::ranges::for_each(feeds, run);
  const Stopwatch stopwatch;
  int64_t steps = 0;
  double seconds = 0;
  while (seconds < FLAGS_seconds) {
    run(feeds[steps++ % feeds.size()]);
    seconds = stopwatch.seconds();
  }
  invocation.report.update({{"seconds", seconds}, {"steps", steps}});
  const double rate = static_cast<double>(steps) / seconds;
  Print(absl::StrFormat("%d batches in %.3f s: %.1f batches/s, %.2f us each\n", steps, seconds,
                        rate, 1e6 / rate));
}

}  // namespace

Command RunCommand() {
  return {
      "run",
      "MODEL",
      "Runs a model on one batch, or on every row of some files.",
      "MODEL is a program file, a prefix, a folder or a job. Only what --fetch needs is run; it\n"
      "defaults to the program's fetch ops. --output is .npz (batches joined) or .tsv (a line for\n"
      "each row, led by its instance id or its place); without it, a summary is printed.",
      {{"Flags", "feed params fetch output"}, kDataFlags, kDatasetFlags, kRunFlags, kPlanFlags},
      &Run};
}

Command BenchCommand() {
  return {"bench",
          "MODEL",
          "Times a model.",
          "Loads once, warms up, then runs the .npz files of --feed (separated by commas) in turn.",
          {{"Flags", "feed seconds params fetch"}, kRunFlags, kPlanFlags},
          &Bench};
}

}  // namespace oarlock::cli
