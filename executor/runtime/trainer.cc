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

void DeclareStoredVars(Program& program, const Program& other) {
  for (const auto& [name, theirs] : other.StoredVars()) {
    const TensorType& ours = program.blocks[0].vars.emplace(name, *theirs).first->second.type;
    Require(ours.dtype == theirs->type.dtype && Agree(ours.dims, theirs->type.dims), Quoted(name),
            " is ", ours.dtype, ours.dims, " in one phase, but ", theirs->type.dtype,
            theirs->type.dims, " in the other");
  }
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

void Trainer::AddUpdatePhase(Job job, const Names& fetch) {
  Within("the update phase", [&] {
    const auto shared = job_.main.StoredVars();
    DeclareStoredVars(job_.main, job.main);
    BindReader(job.main, desc_);
    update_ =
        Compile(job.main, RequestFor(job.main, {}, fetch), executor_.options(), Purpose::kTrain);
    std::erase_if(job.startup.blocks[0].ops, [&](const OpDesc& op) {
      return std::ranges::any_of(op.AllOutputs(),
                                 [&](const std::string& name) { return shared.contains(name); });
    });
    Within("startup_program", [&] { executor_.RunOnce(job.startup); });
  });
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

RowAccount Trainer::TrainEpoch(Dataset& data, uint64_t epoch, OnStep after_step) {
  const FlushSubnormals flush;
  RowAccount rows;
  data.ForEachPass([&](Dataset& pass) {
    const auto train = [&](const std::shared_ptr<const Plan>& plan, Phase phase) {
      rows += RunPass(executor_, plan, pass.Read(epoch, phase),
                      [&](const BatchReader& reader) { after_step(reader, phase); });
    };
    train(train_, Phase::kJoin);
    if (update_) train(update_, Phase::kUpdate);
  });
  return rows;
}

double Trainer::Watched(size_t index) const { return MeanOf(executor_.Result(index)); }

Evaluation Trainer::Evaluate(Dataset& data, OnBatch after_batch) {
  PrepareEvaluation();
  ClickScores clicks;
  double loss = 0;
  double rows = 0;
  const auto score = [&](const BatchReader& reader) {
    const Batch& batch = reader.batch();
    if (has_auc_) {
      Within(Cat("the batch at ", batch.PlaceOf(0)),
             [&] { clicks.Add(executor_.Result(0).tensor(), executor_.Result(1).tensor()); });
    }
    if (has_loss_) loss += Watched(has_auc_ ? 2 : 0) * static_cast<double>(batch.rows());
    rows += static_cast<double>(batch.rows());
    after_batch(reader);
  };
  Evaluation result;
  data.ForEachPass(
      [&](Dataset& pass) { result.rows += RunPass(executor_, evaluate_, pass.Read(), score); });
  if (has_auc_) result.scores = {{"log_loss", clicks.LogLoss()}, {"auc", clicks.Auc()}};
  if (has_loss_) result.scores["loss"] = loss / rows;
  return result;
}

}  // namespace oarlock
