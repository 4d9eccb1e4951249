#include "executor/runtime/trainer.h"

#include <xxhash.h>

#include <algorithm>

#include "framework/base/communicator.h"

namespace oarlock {
namespace {

void DeclareStoredVars(Program& program, const Program& other) {
  for (const auto& [name, theirs] : other.StoredVars()) {
    const TensorType& ours = program.blocks[0].vars.emplace(name, *theirs).first->second.type;
    Require(ours.dtype == theirs->type.dtype && Agree(ours.dims, theirs->type.dims), Quoted(name),
            " is ", ours.dtype, ours.dims, " in one phase, but ", theirs->type.dtype,
            theirs->type.dims, " in the other");
  }
}

uint64_t Fingerprint(const Program& program, uint64_t seed) {
  std::string text;
  for (const BlockDesc& block : program.blocks) {
    for (const OpDesc& op : block.ops) text += ToString(op);
  }
  for (const auto& [name, var] : program.StoredVars())
    text += Cat(name, var->type.dtype, var->type.dims);
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace

Job Job::Load(const Path& folder) {
  Require(std::filesystem::exists(folder / "main_program"), folder.string(),
          " is not a job: that is a folder with main_program and startup_program");
  const auto load = [&](const char* name) {
    Program program = LoadProgram(folder / name);
    DropPaddleReaders(program);
    return program;
  };
  Job job{load("main_program"), load("startup_program")};
  if (std::filesystem::exists(folder / "test_program")) job.test = load("test_program");
  return job;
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

std::string LossName(const Program& program) {
  for (const OpDesc& op : program.blocks[0].ops) {
    const Names outputs = op.AllOutputs();
    if (op.role() == (kRoleLoss | kRoleBackward) && outputs.size() == 1 &&
        outputs[0].ends_with(kGradSuffix)) {
      return outputs[0].substr(0, outputs[0].rfind(kGradSuffix));
    }
  }
  for (const OpDesc& op : program.blocks[0].ops) {
    if (op.role() == kRoleLoss && op.AllOutputs().size() == 1) return op.AllOutputs()[0];
  }

  return {};
}

void InitializeMissing(Program startup, Executor& executor) {
  std::erase_if(startup.blocks[0].ops, [&](const OpDesc& op) {
    return std::ranges::any_of(op.AllOutputs(), [&](const std::string& name) {
      const Variable* variable = executor.scope().Find(name);
      return variable != nullptr && variable->has_tensor() && variable->has_value();
    });
  });
  Within("startup_program", [&] { executor.RunOnce(startup); });
}

Trainer::Trainer(Job job, FeedDesc desc, const RunOptions& options, TableOptions tables,
                 Scope* scope)
    : desc_(std::move(desc)),
      scope_(scope != nullptr ? *scope : own_scope_),
      tables_(scope_, std::move(tables), options.seed),
      executor_(scope_, options) {
  AddPhase(job);
  test_.program = *std::move(job.test);
}

void Trainer::AddUpdatePhase(Job job) {
  Require(phases() == 1, "the trainer has an update phase already");
  Within("the update phase", [&] { AddPhase(job); });
}

void Trainer::AddPhase(Job& job) {
  DropPaddleReaders(job.main);
  DropPaddleReaders(job.startup);
  if (job.test) DropPaddleReaders(*job.test);
  fingerprint_ = Fingerprint(job.main, fingerprint_);  // the rewritten ops depend on the ranks
  tables_.Adopt(job.main, job.startup, job.test ? &*job.test : nullptr);
  for (const auto& [name, size] : tables_.Sizes())
    fingerprint_ = XXH3_64bits_withSeed(name.data(), name.size(), fingerprint_);
  if (!job.test) job.test = ForwardPart(job.main);
  if (!phases_.empty()) DeclareStoredVars(phases_[0].program, job.main);
  BindReader(job.main, desc_);
  const std::string loss = LossName(job.main);
  PlanFor(phases_.emplace_back(std::move(job.main)), loss.empty() ? Names() : Names{loss},
          Purpose::kTrain);
  InitializeMissing(std::move(job.startup), executor_);
}

const std::shared_ptr<const Plan>& Trainer::PlanFor(Planned& planned, const Names& fetch,
                                                    Purpose purpose) {
  if (planned.plan && planned.fetch == fetch) return planned.plan;
  planned.plan = Compile(planned.program, RequestFor(planned.program, {}, fetch),
                         executor_.options(), purpose);
  planned.fetch = fetch;
  return planned.plan;
}

const std::shared_ptr<const Plan>& Trainer::StepPlan(Phase phase, const Names& fetch) {
  return PlanFor(phases_.at(static_cast<size_t>(phase)), fetch, Purpose::kTrain);
}

Names Trainer::LoadParameters(const Path& params) {
  const Names absent = tables_.LoadParameters(program(), params);
  Require(absent.size() < program().StoredVars().size() + tables_.Sizes().size(), params.string(),
          " holds no file named after a variable of this job, such as ",
          absent.empty() ? "" : Quoted(absent[0]));
  return absent;
}

Scorer Trainer::ScorerFor(const EvaluationOptions& options) {
  return Within("test_program", [&] {
    if (!std::exchange(test_is_bound_, true)) {
      test_.program.SetTestMode();
      BindReader(test_.program, desc_);
    }
    Scorer scorer(test_.program, program(),
                  options.loss.empty() ? LossName(program()) : options.loss, options.means,
                  !desc_.uid_slot.empty());
    PlanFor(test_, scorer.fetch(), Purpose::kEvaluate);
    return scorer;
  });
}

Names Trainer::PrepareEvaluation(const EvaluationOptions& options) {
  return ScorerFor(options).names();
}

Evaluation Trainer::Evaluate(Dataset& data, const EvaluationOptions& options, uint64_t pass) {
  Scorer scorer = ScorerFor(options);
  RowAccount rows;
  data.Spread(RankCount());
  data.ForEachPass([&](Dataset& part) {
    Stepper stepper(executor_, test_.plan,
                    part.ReadShards(pass, Phase::kJoin, std::vector<int64_t>(RankCount())));
    while (stepper.Step(options.interrupted && options.interrupted())) {
      scorer.Add(executor_, stepper.reader().batch());
      if (options.after_batch) options.after_batch(stepper.reader());
    }
    rows += stepper.reader().account();
  });
  return {OverRanks(rows), scorer.Finish()};
}

}  // namespace oarlock
