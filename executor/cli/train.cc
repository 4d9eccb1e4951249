#include <absl/strings/str_format.h>
#include <glog/logging.h>

#include "executor/cli/data_flags.h"
#include "executor/cli/progress.h"
#include "executor/runtime/field_dump.h"
#include "executor/runtime/trainer.h"
#include "framework/program/model_files.h"

DEFINE_string(eval, "", "files to score after each epoch");
DEFINE_int32(epochs, 1, "passes over the data");
DEFINE_string(save, "", "a folder for the trained variables, one file each in Paddle's format");
DEFINE_string(update, "", "a second job, which trains on each pass after the first, in one scope");
DEFINE_string(dump, "", "write a line for each row that the first job trains on to this file");
DEFINE_string(dump_fields, "", "the variables on those lines, separated by commas");

namespace oarlock::cli {
namespace {

void LoadOver(Trainer& trainer) {
  constexpr size_t kShown = 40;
  Names absent = trainer.LoadParameters(FLAGS_params);
  const size_t count = absent.size();
  absent.resize(std::min(count, kShown));
  LOG_IF(INFO, count > 0) << FLAGS_params << " leaves out " << count
                          << " variables, which keep their values from the startup program: "
                          << Join(absent) << (count > kShown ? ", ..." : "");
}

// Returns the scores as text.
std::string Evaluate(Trainer& trainer, Dataset& data, Report& report) {
  Progress progress("   eval");
  const Evaluation result =
      trainer.Evaluate(data, [&](const BatchReader& reader) { progress.Update(reader); });
  progress.Finish(result.rows);
  Require(result.rows.used > 0, "--eval ", FLAGS_eval, " holds no rows");
  Report& entry = report["eval"].emplace_back(result.scores);
  entry["rows"] = ToReport(result.rows);
  std::string text;
  for (const auto& [name, score] : result.scores)
    text += absl::StrFormat("  eval %s %.5f", name == "auc" ? "AUC" : name, score);
  return text;
}

// The variables that one phase watches: those of --fetch that it has, or else its loss.
class Watch {
 public:
  Watch(const Program& program, const Program* other) : names_(Items(FLAGS_fetch)) {
    std::erase_if(names_, [&](const std::string& name) {
      return other != nullptr && program.FindVar(0, name) == nullptr &&
             other->FindVar(0, name) != nullptr;
    });
    if (FLAGS_fetch.empty() && !LossName(program).empty()) names_ = {LossName(program)};
    sums_.resize(names_.size());
    history_.resize(FLAGS_fetch.empty() ? 0 : names_.size());
  }

  const Names& names() const { return names_; }

  void AddStep(const Trainer& trainer, int64_t rows) {
    rows_ += static_cast<double>(rows);
    for (size_t i = 0; i < names_.size(); ++i) {
      const double mean = Within(Quoted(names_[i]), [&] { return trainer.Watched(i); });
      sums_[i] += mean * static_cast<double>(rows);
      if (i < history_.size()) history_[i].push_back(mean);
    }
  }

  // The means since the last call.
  std::string TakeMeans(const char* prefix) {
    std::string text;
    for (size_t i = 0; i < names_.size(); ++i)
      text += absl::StrFormat("  %s%s %.5f", prefix, names_[i], std::exchange(sums_[i], 0) / rows_);
    rows_ = 0;
    return text;
  }

  Report History() const {
    Report fetched = Report::object();
    for (size_t i = 0; i < history_.size(); ++i) fetched[names_[i]] = history_[i];
    return fetched;
  }

 private:
  Names names_;
  double rows_ = 0;
  std::vector<double> sums_;
  std::vector<std::vector<double>> history_;
};

void TrainEpochs(Trainer& trainer, std::vector<Watch>& watches, const DataOptions& options,
                 File* dump, Invocation& invocation) {
  Dataset data(trainer.desc(), DataFiles(FLAGS_data), options);
  DataOptions eval_options = DataOptionsFor(invocation.options, DataUse::kEvaluation);
  eval_options.on_reject = options.on_reject;
  Dataset eval_data(trainer.desc(), DataFiles(FLAGS_eval), eval_options);
  if (FLAGS_epochs > 1 || watches.size() > 1) data.RequireRepeatable();
  if (FLAGS_epochs > 1) eval_data.RequireRepeatable();
  const Names dumped = Items(FLAGS_dump_fields);
  RowAccount total;
  double seconds = 0;
  int64_t steps = 0;
  for (int epoch = 1; epoch <= FLAGS_epochs; ++epoch) {
    Progress progress(Cat("epoch ", epoch));
    const Stopwatch stopwatch;
    const RowAccount rows =
        trainer.TrainEpoch(data, epoch - 1, [&](const BatchReader& reader, Phase phase) {
          watches[static_cast<size_t>(phase)].AddStep(trainer, reader.batch().rows());
          ++steps;
          progress.Update(reader);
          if (dump == nullptr || phase != Phase::kJoin) return;
          NamedVariables values;
          for (size_t i = 0; i < dumped.size(); ++i)
            values[dumped[i]] = trainer.Fetch(watches[0].names().size() + i);
          DumpFields(*dump, trainer.desc(), reader.batch(), dumped, values);
        });
    const double took = stopwatch.seconds();
    progress.Finish(rows);
    Require(rows.used > 0, "--data ", FLAGS_data, " holds no rows to train on");
    total += rows;
    seconds += took;
    std::string line =
        absl::StrFormat("epoch %d  %.0f rows/s", epoch, static_cast<double>(rows.used) / took);
    for (size_t i = 0; i < watches.size(); ++i)
      line += watches[i].TakeMeans(i > 0 ? "update " : "");
    if (!FLAGS_eval.empty()) line += Evaluate(trainer, eval_data, invocation.report);
    Print(line + '\n');
  }
  if (!FLAGS_save.empty()) SaveParameters(trainer.program(), trainer.scope(), FLAGS_save);
  Report& report = invocation.report;
  ReportRows(report, total, seconds);
  report.update({{"steps", steps}, {"fetched", watches[0].History()}});
  if (watches.size() > 1) report["update_fetched"] = watches[1].History();
}

void Train(Invocation& invocation) {
  RequireUsage(!FLAGS_data.empty(), "train needs --data");
  RequireUsage(FLAGS_epochs > 0, "--epochs must be positive");
  RequireUsage(FLAGS_dump.empty() == FLAGS_dump_fields.empty(),
               "--dump and --dump_fields need each other");
  const DataOptions data_options = DataOptionsFor(invocation.options);
  Job job = Job::Load(invocation.argument);
  std::optional<Job> update;
  if (!FLAGS_update.empty()) update = Job::Load(FLAGS_update);
  const FeedDesc desc = DescriptorFor(invocation.argument, &job.main);
  std::vector<Watch> watches = {{job.main, update ? &update->main : nullptr}};
  if (update) watches.emplace_back(update->main, &job.main);
  Names fetch = watches[0].names();
  for (std::string& name : Items(FLAGS_dump_fields)) fetch.push_back(std::move(name));
  Trainer trainer(std::move(job), desc, fetch, invocation.options);
  if (update) trainer.AddUpdatePhase(*std::move(update), watches[1].names());
  if (!FLAGS_save.empty()) RequireSaveFolder(trainer.program(), FLAGS_save);
  if (!FLAGS_params.empty()) LoadOver(trainer);
  if (!FLAGS_eval.empty()) trainer.PrepareEvaluation();
  WithRejectedRows(data_options, [&](const DataOptions& options) {
    const auto train = [&](File* dump) {
      TrainEpochs(trainer, watches, options, dump, invocation);
    };
    FLAGS_dump.empty() ? train(nullptr)
                       : WriteFileAtomically(FLAGS_dump, [&](File& file) { train(&file); });
  });
}

}  // namespace

Command TrainCommand() {
  return {"train",
          "JOB",
          "Trains a job on data files.",
          "JOB is a folder with main_program and startup_program, and perhaps test_program and\n"
          "data_feed.prototxt. Rows are used in file order unless they are shuffled. After the\n"
          "startup program has run, --params may replace some or all of the variables.",
          Cat(kDataFlags, "eval epochs params fetch save update dump dump_fields", kRunFlags,
              kPlanFlags),
          &Train};
}

}  // namespace oarlock::cli
