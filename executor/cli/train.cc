#include <absl/strings/str_format.h>
#include <glog/logging.h>

#include "executor/cli/data_flags.h"
#include "executor/cli/progress.h"
#include "executor/cli/table_flags.h"
#include "executor/runtime/export.h"
#include "executor/runtime/field_dump.h"
#include "executor/runtime/fit.h"
#include "framework/base/causes.h"

DEFINE_string(eval, "", "files to score after each epoch");
DEFINE_int32(epochs, 1, "passes over the data");
DEFINE_string(save, "", "a folder for the trained variables, one file each in Paddle's format");
DEFINE_string(update, "", "a second job, which trains on each pass after the first, in one scope");
DEFINE_string(dump, "", "write a line for each row that the first job trains on to this file");
DEFINE_string(dump_fields, "", "the variables on those lines, separated by commas");
DEFINE_string(checkpoint, "", "a folder to write checkpoints to, and to resume from");
DEFINE_int64(checkpoint_every, 0, "steps between checkpoints; each pass also ends with one");
DEFINE_int64(checkpoint_keep, 3, "the checkpoints to keep");
DEFINE_string(on_nan, "stop", "stop, or skip the batch, when a step is not finite");
DEFINE_int64(early_stop, 0,
             "stop after this many epochs without a better score, and keep the best");
DEFINE_string(early_stop_on, "", "that score; by default auc, or else loss");
DEFINE_string(curve_dir, "", "a folder for TensorBoard's curves");
DEFINE_int64(log_every, 100, "steps between their points");
DEFINE_bool(pass_per_folder, false, "score each folder of --data, then train on it");
DEFINE_string(export_passes, "", "export the model to a folder in this one after each such pass");
DEFINE_string(export_fetch, "", "what those exports compute; by default what the auc op scores");
DEFINE_string(global_shuffle, "",
              "deal rows between ranks: at random, or by instance, user or search");

namespace oarlock::cli {
namespace {

void RequireSensibleFlags() {
  RequireUsage(!FLAGS_data.empty(), "train needs --data");
  RequireUsage(FLAGS_epochs > 0, "--epochs must be positive");
  RequireUsage(FLAGS_checkpoint_keep > 0 && FLAGS_log_every > 0,
               "--checkpoint_keep and --log_every must be positive");
  RequireUsage(FLAGS_checkpoint_every >= 0 && FLAGS_early_stop >= 0,
               "--checkpoint_every and --early_stop cannot be negative");
  RequireUsage(FLAGS_on_nan == "stop" || FLAGS_on_nan == "skip", "--on_nan must be stop or skip");
  constexpr std::pair<const char*, const char*> kNeeds[] = {{"dump", "dump_fields"},
                                                            {"dump_fields", "dump"},
                                                            {"checkpoint_every", "checkpoint"},
                                                            {"checkpoint_keep", "checkpoint"},
                                                            {"early_stop", "eval"},
                                                            {"early_stop_on", "early_stop"},
                                                            {"log_every", "log_dir"},
                                                            {"export_fetch", "export_passes"},
                                                            {"export_passes", "pass_per_folder"}};
  const auto given = [](const char* name) {
    const gflags::CommandLineFlagInfo flag = FlagNamed(name);
    return flag.current_value != flag.default_value;
  };
  for (const auto& [flag, needed] : kNeeds)
    RequireUsage(!given(flag) || given(needed), "--", flag, " needs --", needed);
}

DataOptions TrainingDataOptions(const RunOptions& run) {
  constexpr std::string_view kShuffles[] = {"", "random", "instance", "user", "search"};
  const auto* const shuffle = std::ranges::find(kShuffles, FLAGS_global_shuffle);
  RequireUsage(shuffle != std::end(kShuffles),
               "--global_shuffle must be random, instance, user or search");
  DataOptions options = DataOptionsFor(run);
  options.global_shuffle = static_cast<GlobalShuffle>(shuffle - kShuffles);
  options.pass_per_folder = FLAGS_pass_per_folder;
  return options;
}

FitOptions FitOptionsFromFlags() {
  return {.epochs = FLAGS_epochs,
          .watch = Items(FLAGS_fetch),
          .fetch = Items(FLAGS_dump_fields),
          .score_before = FLAGS_pass_per_folder,
          .patience = FLAGS_early_stop,
          .monitor = FLAGS_early_stop_on,
          .checkpoint = FLAGS_checkpoint,
          .checkpoint_every = FLAGS_checkpoint_every,
          .checkpoint_keep = FLAGS_checkpoint_keep,
          .on_nan = FLAGS_on_nan == "skip" ? OnNan::kSkip : OnNan::kStop,
          .log_dir = FLAGS_curve_dir,
          .log_every = FLAGS_log_every,
          .interrupted = [] { return Signalled().load(); }};
}

void LoadOver(Trainer& trainer) {
  constexpr size_t kShown = 40;
  Names absent = trainer.LoadParameters(FLAGS_params);
  const size_t count = absent.size();
  absent.resize(std::min(count, kShown));
  LOG_IF(INFO, count > 0) << FLAGS_params << " leaves out " << count
                          << " variables, which keep their values from the startup program: "
                          << Join(absent) << (count > kShown ? ", ..." : "");
}

std::string ScoresText(const char* prefix, const Scores& scores) {
  std::string text;
  for (const auto& [name, score] : scores)
    text += absl::StrFormat("  %s%s %.5f", prefix, name == "auc" ? "AUC" : name, score);
  return text;
}

std::string EpochLine(const EpochSummary& epoch) {
  std::string line = absl::StrFormat("epoch %d  %.0f rows/s", epoch.epoch, epoch.rows_per_second);
  for (size_t phase = 0; phase < epoch.means.size(); ++phase) {
    for (const auto& [name, mean] : epoch.means[phase])
      line += absl::StrFormat("  %s%s %.5f", phase > 0 ? "update " : "", Printable(name), mean);
  }
  return Cat(line, epoch.evaluation ? ScoresText("eval ", epoch.evaluation->scores) : "", '\n');
}

// Fits, with progress bars, a line for each pass and epoch, dumps and exports.
FitResult FitAndTell(Trainer& trainer, Dataset& data, Dataset* eval, File* dump) {
  FitOptions options = FitOptionsFromFlags();
  options.eval = eval;
  std::optional<Progress> training;
  std::optional<Progress> scoring;

  options.after_step = [&](const StepSummary& step) {
    if (!training) training.emplace(Cat("epoch ", step.epoch));
    training->Update(step.reader);
    if (dump == nullptr || step.phase != Phase::kJoin || step.reader.batch().rows() == 0) return;
    NamedVariables values;
    for (size_t i = 0; i < options.fetch.size(); ++i) values[options.fetch[i]] = step.fetch(i);
    DumpFields(*dump, trainer.desc(), step.reader.batch(), options.fetch, values);
  };
  options.after_pass = [&](const PassSummary& pass) {
    if (pass.before) Print(Cat("before ", pass.name, ScoresText("", pass.before->scores), '\n'));
    if (FLAGS_export_passes.empty()) return;
    Export(trainer.program(), trainer.scope(), &trainer.desc(), Items(FLAGS_export_fetch),
           Path(FLAGS_export_passes) / pass.name);
  };
  options.before_evaluation = [&](const RowAccount& rows) {
    if (training) training->Finish(rows);
    training.reset();

    if (eval != nullptr) scoring.emplace("   eval");
  };
  options.evaluation.after_batch = [&](const BatchReader& reader) {
    if (scoring) scoring->Update(reader);
  };
  options.after_epoch = [&](const EpochSummary& epoch) {
    if (scoring) scoring->Finish(epoch.evaluation->rows);
    scoring.reset();
    Print(EpochLine(epoch));
  };
  FitResult result = Fit(trainer, data, options);
  if (result.ending != FitResult::kInterrupted) return result;
  OnAnyRank(true);  // no rank leaves, which would end the job, before rank 0 has written
  Fail("interrupted",
       FLAGS_checkpoint.empty() ? "" : Cat("; the same command resumes from ", FLAGS_checkpoint));
}

Report EvaluationReport(const Evaluation& evaluation) {
  Report entry = evaluation.scores;
  entry["rows"] = ToReport(evaluation.rows);
  return entry;
}

void FillReport(Report& report, const FitResult& result, Trainer& trainer) {
  for (const EpochSummary& epoch : result.epochs) {
    if (epoch.evaluation) report["eval"].push_back(EvaluationReport(*epoch.evaluation));
  }
  for (const PassSummary& pass : result.passes) {
    if (pass.before)
      report["passes"].emplace_back(EvaluationReport(*pass.before))["name"] = pass.name;
  }
  ReportRows(report, result.rows, result.seconds);
  report.update({{"steps", result.steps},
                 {"skipped_steps", result.skipped_steps},
                 {"resumed_at", result.resumed_at}});
  for (size_t phase = 0; phase < result.watched.size(); ++phase) {
    Report& fetched = report[phase == 0 ? "fetched" : "update_fetched"] = Report::object();
    for (const auto& [name, means] : result.watched[phase]) fetched[name] = means;
  }
  if (result.best_epoch > 0) report["best_epoch"] = result.best_epoch;
  if (Ranks() != nullptr)
    report.update({{"ranks", RankCount()}, {"bytes_sent", Ranks()->bytes_sent()}});
  for (const auto& [name, size] : trainer.tables().Sizes()) {
    int64_t sums[] = {size.rows, size.candidates, size.bytes};
    SumOverRanks(sums, std::ssize(sums));
    report["tables"][name] = {{"rows", sums[0]}, {"candidates", sums[1]}, {"bytes", sums[2]}};
  }
}

void Train(Invocation& invocation) {
  RequireSensibleFlags();
  const DataOptions data_options = TrainingDataOptions(invocation.options);
  Job job = Job::Load(invocation.argument);
  const FeedDesc desc = DescriptorFor(invocation.argument, &job.main);
  Trainer trainer(std::move(job), desc, invocation.options, TableOptionsFromFlags());
  if (!FLAGS_update.empty()) trainer.AddUpdatePhase(Job::Load(FLAGS_update));
  if (!FLAGS_save.empty()) trainer.tables().RequireSaveFolder(trainer.program(), FLAGS_save);
  if (!FLAGS_export_passes.empty() && FLAGS_export_fetch.empty()) {
    RequireUsage(!trainer.program().FetchNames().empty() || trainer.PrepareEvaluation()[0] == "auc",
                 "the job has no auc op, so --export_passes needs --export_fetch");
  }
  if (!FLAGS_params.empty()) LoadOver(trainer);
  const Path saved = Path(invocation.argument) / "params";
  LOG_IF(INFO, FLAGS_params.empty() && std::filesystem::exists(saved))
      << "the values in " << saved.string() << " are not used unless --params names them";
  WithRejectedRows(data_options, [&](const DataOptions& options) {
    Dataset data(trainer.desc(), DataFiles(FLAGS_data), options);
    DataOptions eval_options = DataOptionsFor(invocation.options, DataUse::kEvaluation);
    eval_options.on_reject = options.on_reject;
    Dataset eval(trainer.desc(), DataFiles(FLAGS_eval), eval_options);
    const auto train = [&](File* dump) {
      const FitResult result =
          FitAndTell(trainer, data, FLAGS_eval.empty() ? nullptr : &eval, dump);
      FillReport(invocation.report, result, trainer);
      if (result.best_epoch > 0) Print(Cat("keeping the model of epoch ", result.best_epoch, '\n'));
      if (!FLAGS_save.empty()) trainer.tables().SaveParameters(trainer.program(), FLAGS_save);
    };
    FLAGS_dump.empty()
        ? train(nullptr)
        : WriteFileAtomically(OfThisRank(FLAGS_dump), [&](File& file) { train(&file); });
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
          {{"Training", "epochs eval fetch params save on_nan early_stop early_stop_on update"},
           kDataFlags,
           kDatasetFlags,
           {"Checkpoints", "checkpoint checkpoint_every checkpoint_keep"},
           {"Curves and dumps", "log_dir log_every dump dump_fields"},
           {"Pass by pass", "pass_per_folder export_passes export_fetch"},
           {"Several machines", "distributed global_shuffle"},
           kTableFlags,
           kRunFlags,
           kPlanFlags},
          &Train};
}

}  // namespace oarlock::cli
