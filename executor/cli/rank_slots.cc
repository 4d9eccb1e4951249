#include <absl/strings/str_format.h>
#include <glog/logging.h>

#include "executor/cli/data_flags.h"
#include "executor/cli/table_flags.h"
#include "executor/runtime/trainer.h"

DEFINE_string(slots, "", "the slots to rank; by default every used one");

namespace oarlock::cli {
namespace {

void RankSlots(Invocation& invocation) {
  RequireUsage(!FLAGS_data.empty() && !FLAGS_params.empty(),
               "rank_slots needs --data and --params");
  Job job = Job::Load(invocation.argument);
  const FeedDesc desc = DescriptorFor(invocation.argument, &job.main);
  Trainer trainer(std::move(job), desc, invocation.options, TableOptionsFromFlags());
  const Names absent = trainer.LoadParameters(FLAGS_params);
  LOG_IF(WARNING, !absent.empty()) << FLAGS_params << " leaves out " << absent.size()
                                   << " variables, such as " << Quoted(absent[0]);
  Names slots = Items(FLAGS_slots);
  if (slots.empty()) {
    for (const FeedSlot& slot : desc.UsedSlots()) slots.push_back(slot.name);
  }
  DataOptions in_memory = DataOptionsFor(invocation.options);
  in_memory.in_memory = true;
  WithRejectedRows(in_memory, [&](const DataOptions& options) {
    Dataset data(trainer.desc(), DataFiles(FLAGS_data), options);
    const Stopwatch stopwatch;
    const auto score = [&] { return trainer.Evaluate(data); };
    const Evaluation whole = score();
    Require(whole.rows.used > 0, "--data ", FLAGS_data, " holds no rows");
    Require(whole.scores.contains("auc"), "the job has no auc op, so its slots cannot be ranked");
    const double auc = whole.scores.at("auc");
    std::vector<std::pair<double, std::string>> losses;
    for (const std::string& slot : slots) {
      data.ShuffleSlots({slot});
      losses.emplace_back(auc - score().scores.at("auc"), slot);
    }
    std::ranges::stable_sort(losses, std::greater(), [](const auto& loss) { return loss.first; });
    Report& report = invocation.report;
    ReportRows(report, whole.rows, stopwatch.seconds());
    report["auc"] = auc;
    Print(absl::StrFormat("%s\nAUC %.5f\n%-24s %9s\n", ToString(whole.rows), auc, "slot",
                          "AUC lost"));
    for (const auto& [lost, slot] : losses) {
      Print(absl::StrFormat("%-24s %9.5f\n", slot, lost));
      report["auc_lost"][slot] = lost;
    }
  });
}

}  // namespace

Command RankSlotsCommand() {
  return {
      "rank_slots",
      "JOB",
      "Ranks a trained job's slots by the AUC lost without them.",
      "The rows are held in memory and scored once as they are, and then once for each slot,\n"
      "with that slot's values taken from other rows.",
      {{"Flags", "params slots"}, kDataFlags, kDatasetFlags, kTableFlags, kRunFlags, kPlanFlags},
      &RankSlots};
}

}  // namespace oarlock::cli
