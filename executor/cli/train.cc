#include <absl/strings/str_format.h>
#include <glog/logging.h>

#include "executor/cli/command.h"
#include "executor/cli/progress.h"
#include "executor/runtime/trainer.h"
#include "framework/program/model_files.h"

DEFINE_string(eval, "", "files to score after each epoch");
DEFINE_int32(epochs, 1, "passes over the data");
DEFINE_string(save, "", "a folder for the trained variables, one file each in Paddle's format");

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
std::string Evaluate(Trainer& trainer, const std::vector<std::string>& files, Report& report) {
  Progress progress("   eval", files);
  const Evaluation result = trainer.Evaluate(
      files, FLAGS_max_bad_rows, [&](const FeedReader& reader) { progress.Update(reader); });
  progress.Finish(result.rows);
  Require(result.rows.used > 0, "--eval ", FLAGS_eval, " holds no rows");
  Report& entry = report["eval"].emplace_back(result.scores);
  entry["rows"] = ToReport(result.rows);
  std::string text;
  for (const auto& [name, score] : result.scores)
    text += absl::StrFormat("  eval %s %.5f", name == "auc" ? "AUC" : name, score);
  return text;
}

void Train(Invocation& invocation) {
  RequireUsage(!FLAGS_data.empty(), "train needs --data");
  RequireUsage(FLAGS_epochs > 0, "--epochs must be positive");
  Job job = Job::Load(invocation.argument);
  const FeedDesc desc = DescriptorFor(invocation.argument, &job.main);
  const std::vector<std::string> files = DataFiles(FLAGS_data);
  const std::vector<std::string> eval_files = DataFiles(FLAGS_eval);
  if (!FLAGS_save.empty()) RequireSaveFolder(job.main, FLAGS_save);
  Names watched = Items(FLAGS_fetch);
  if (watched.empty() && !LossName(job.main).empty()) watched = {LossName(job.main)};
  Trainer trainer(std::move(job), desc, watched, invocation.options);
  if (!FLAGS_params.empty()) LoadOver(trainer);
  if (!eval_files.empty()) trainer.PrepareEvaluation();

  RowAccount total;
  double seconds = 0;
  int64_t steps = 0;
  std::vector<std::vector<double>> history(FLAGS_fetch.empty() ? 0 : watched.size());
  for (int epoch = 1; epoch <= FLAGS_epochs; ++epoch) {
    std::vector<double> sums(watched.size());
    Progress progress(Cat("epoch ", epoch), files);
    const Stopwatch stopwatch;
    const RowAccount rows =
        trainer.TrainEpoch(files, FLAGS_max_bad_rows, [&](const FeedReader& reader) {
          for (size_t i = 0; i < watched.size(); ++i) {
            const double mean = Within(Quoted(watched[i]), [&] { return trainer.Watched(i); });
            sums[i] += mean * static_cast<double>(reader.batch_rows());
            if (i < history.size()) history[i].push_back(mean);
          }
          ++steps;
          progress.Update(reader);
        });
    const double took = stopwatch.seconds();
    progress.Finish(rows);
    Require(rows.used > 0, "--data ", FLAGS_data, " holds no rows to train on");
    total += rows;
    seconds += took;
    const auto used = static_cast<double>(rows.used);
    std::string line = absl::StrFormat("epoch %d  %.0f rows/s", epoch, used / took);
    for (size_t i = 0; i < watched.size(); ++i)
      line += absl::StrFormat("  %s %.5f", watched[i], sums[i] / used);
    if (!eval_files.empty()) line += Evaluate(trainer, eval_files, invocation.report);
    Print(line + '\n');
  }
  if (!FLAGS_save.empty()) SaveParameters(trainer.program(), trainer.scope(), FLAGS_save);
  Report& report = invocation.report;
  report.update({{"rows", ToReport(total)},
                 {"seconds", seconds},
                 {"steps", steps},
                 {"fetched", Report::object()}});
  for (size_t i = 0; i < history.size(); ++i) report["fetched"][watched[i]] = history[i];
}

}  // namespace

Command TrainCommand() {
  return {"train",
          "JOB",
          "Trains a job on data files.",
          "JOB is a folder with main_program and startup_program, and perhaps test_program and\n"
          "data_feed.prototxt. Rows are used in file order. After the startup program has run, "
          "--params\n"
          "may replace some or all of the variables.",
          Cat(kDataFlags, "eval epochs params fetch save", kRunFlags, kPlanFlags),
          &Train};
}

}  // namespace oarlock::cli
