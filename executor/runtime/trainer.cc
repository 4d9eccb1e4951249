#include "executor/runtime/trainer.h"

#include <algorithm>
#include <numeric>

#include "executor/runtime/click_scores.h"
#include "framework/program/model_files.h"

namespace oarlock {
namespace {

Program LoadPart(const Path& path) {
  Program program = LoadProgram(path);
  DropPaddleReaders(program);
  return program;
}

Program ForwardPart(Program program) {
  std::erase_if(program.blocks[0].ops, [](const OpDesc& op) {
    return (op.role() & (kRoleBackward | kRoleOptimize)) != 0;
  });
  for (BlockDesc& block : program.blocks) {
    if (block.forward >= 0) block.ops.clear();
  }
  return program;
}

bool Writes(const Program& program, const std::string& name) {
  return std::ranges::any_of(program.blocks[0].ops, [&](const OpDesc& op) {
    return std::ranges::count(op.AllOutputs(), name) > 0;
  });
}

// The predictions and labels of the last auc op.
Names AucInputs(const Program& program) {
  Names names;
  for (const OpDesc& op : program.blocks[0].ops) {
    if (op.type == "auc") names = {op.OnlyInput("Predict"), op.OnlyInput("Label")};
  }
  return names;
}

double MeanOf(const Variable& variable) {
  const std::vector<double> values = variable.tensor().ToVector<double>();
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

}  // namespace

Job Job::Load(const Path& folder) {
  Require(std::filesystem::exists(folder / "main_program"), folder.string(),
          " is not a job: that is a folder with main_program and startup_program");
  Job job{LoadPart(folder / "main_program"), LoadPart(folder / "startup_program")};
  if (std::filesystem::exists(folder / "test_program"))
    job.test = LoadPart(folder / "test_program");
  return job;
}

std::string LossName(const Program& program) {
  for (const OpDesc& op : program.blocks[0].ops) {
    const Names outputs = op.AllOutputs();
    if (op.role() == (kRoleLoss | kRoleBackward) && outputs.size() == 1 &&
        outputs[0].ends_with(kGradSuffix)) {
      return outputs[0].substr(0, outputs[0].rfind(kGradSuffix));
    }
  }
  return {};
}

Trainer::Trainer(Job job, FeedDesc desc, const Names& fetch, const RunOptions& options)
    : job_(std::move(job)), desc_(std::move(desc)), executor_(scope_, options) {
  if (!job_.test) job_.test = ForwardPart(job_.main);
  BindReader(job_.main, desc_);
  train_ = Compile(job_.main, RequestFor(job_.main, {}, fetch), options, Purpose::kTrain);
  Within("startup_program", [&] { executor_.RunOnce(job_.startup); });
}

Names Trainer::LoadParameters(const Path& params) {
  const Names absent = oarlock::LoadParameters(job_.main, params, scope_);
  Require(absent.size() < job_.main.StoredVars().size(), params.string(),
          " holds no file named after a variable of this job, such as ",
          absent.empty() ? "" : Quoted(absent[0]));
  return absent;
}

void Trainer::PrepareEvaluation() {
  if (evaluate_ || !job_.test) return;
  Within("test_program", [&] {
    Program& test = *job_.test;
    test.SetTestMode();
    BindReader(test, desc_);
    Names fetch = AucInputs(test);
    if (fetch.empty()) fetch = AucInputs(job_.main);
    has_auc_ = !fetch.empty() && Writes(test, fetch[0]) && Writes(test, fetch[1]);
    has_loss_ = Writes(test, LossName(job_.main));
    Require(has_auc_ || has_loss_, "it has no auc op and no loss, so there is nothing to score");
    if (!has_auc_) fetch.clear();
    if (has_loss_) fetch.push_back(LossName(job_.main));
    evaluate_ = Compile(test, RequestFor(test, {}, fetch), executor_.options(), Purpose::kEvaluate);
  });
}

RowAccount Trainer::TrainEpoch(const std::vector<std::string>& files, int64_t max_bad_rows,
                               OnBatch after_step) {
  const FlushSubnormals flush;
  return RunPass(executor_, train_, {desc_, files, max_bad_rows}, after_step);
}

double Trainer::Watched(size_t index) const { return MeanOf(executor_.Result(index)); }

Evaluation Trainer::Evaluate(const std::vector<std::string>& files, int64_t max_bad_rows,
                             OnBatch after_batch) {
  PrepareEvaluation();
  ClickScores clicks;
  double loss = 0;
  Evaluation result;
  result.rows =
      RunPass(executor_, evaluate_, {desc_, files, max_bad_rows}, [&](const FeedReader& reader) {
        if (has_auc_) {
          Within(Cat("the batch at ", reader.PlaceOf(0)),
                 [&] { clicks.Add(executor_.Result(0).tensor(), executor_.Result(1).tensor()); });
        }
        if (has_loss_) loss += Watched(has_auc_ ? 2 : 0) * static_cast<double>(reader.batch_rows());
        after_batch(reader);
      });
  if (has_auc_) result.scores = {{"log_loss", clicks.LogLoss()}, {"auc", clicks.Auc()}};
  if (has_loss_) result.scores["loss"] = loss / static_cast<double>(result.rows.used);
  return result;
}

}  // namespace oarlock
