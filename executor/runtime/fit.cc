#include "executor/runtime/fit.h"

#include <absl/cleanup/cleanup.h>
#include <glog/logging.h>

#include <chrono>

#include "executor/runtime/checkpoint.h"
#include "executor/runtime/curves.h"
#include "executor/runtime/early_stopping.h"
#include "executor/runtime/nan_replay.h"
#include "framework/base/communicator.h"

namespace oarlock {
namespace {

constexpr int64_t kMostSkippedInARow = 10;
constexpr int64_t kStepsForEachSkipped = 20;
constexpr int64_t kWarnedSteps = 10;

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string Describe(const Dataset& data) {
  const Names& files = data.spec().files;
  return files.empty() ? "the data"
                       : Cat("the data in ", files[0], files.size() > 1 ? ", ..." : "");
}

void RequireValid(const FitOptions& options) {
  Require(options.epochs > 0, "the number of epochs must be positive");
  Require(options.checkpoint_keep > 0 && options.log_every > 0,
          "checkpoint_keep and log_every must be positive");
  Require(std::min({options.patience, options.checkpoint_every, options.first_epoch,
                    options.first_step}) >= 0,
          "patience, checkpoint_every, first_epoch and first_step cannot be negative");
  Require(options.checkpoint_every == 0 || !options.checkpoint.empty(),
          "checkpoint_every needs a checkpoint folder");
  Require(options.patience == 0 || options.eval != nullptr,
          "early stopping needs rows to evaluate");
}

// Ranks that differ here would hang, drift apart, or lose rows.
void RequireRanksAgree(const Trainer& trainer, const Dataset& data, const FitOptions& options) {
  if (Ranks() == nullptr) return;
  const std::pair<const char*, std::string> facts[] = {
      {"program", Cat(trainer.fingerprint())},
      {"seed", Cat(data.spec().options.seed)},
      {"list of data files", Cat(std::hash<std::string>()(Cat(data.spec().files)))},
      {"schedule", Cat(options.epochs, ' ', options.checkpoint_every, ' ', options.patience)}};
  for (const auto& [what, mine] : facts) {
    Require(GatherFromRanks(mine).part(0) == mine, "this rank has another ", what, " than rank 0");
  }
}

class Fitter {
 public:
  Fitter(Trainer& trainer, Dataset& data, const FitOptions& options)
      : trainer_(trainer), data_(data), options_(options), passes_(data.Passes()) {
    evaluation_ = options.evaluation;
    evaluation_.interrupted = options.interrupted;
    if (options.eval != nullptr || options.score_before) {
      const Names scores = trainer.PrepareEvaluation(evaluation_);
      if (options.patience > 0) stopping_.emplace(options.patience, options.monitor, scores);
    }
    if (options.epochs > 1 || trainer.phases() > 1 || options.score_before)
      data.RequireRepeatable();
    if (options.epochs > 1 && options.eval != nullptr) options.eval->RequireRepeatable();
    for (int phase = 0; phase < trainer.phases(); ++phase) AddPhase(static_cast<Phase>(phase));
    state_.program = trainer.fingerprint();
    state_.steps.assign(trainer.phases(), options.first_step);
    if (!options.checkpoint.empty()) {
      checkpoints_.emplace(options.checkpoint, options.checkpoint_keep, trainer);
      Resume();
    } else if (stopping_) {
      checkpoints_.emplace(trainer);
    }
    data.Spread(RankCount());
    if (!options.log_dir.empty() && ThisRank() == 0)
      curves_.emplace(options.log_dir, state_.step());
  }

  FitResult Run() {
    try {
      while (state_.epoch < options_.epochs && !StopsEarly()) RunEpoch();
    } catch (const StepError&) {
      throw;
    } catch (const Interrupted&) {
      return Interrupt();
    } catch (const Error&) {
      if (Ranks() != nullptr || !Asked()) throw;
      return Interrupt();
    }
    if (StopsEarly()) result_.ending = FitResult::kStoppedEarly;
    if (stopping_ && state_.best.epoch > 0) {
      checkpoints_->Restore(state_.best.checkpoint);
      result_.best_epoch = state_.best.epoch;
    }
    return std::move(result_);
  }

 private:
  struct PhasePlan {
    Names watched;
    std::shared_ptr<const Plan> plan;
    std::unique_ptr<NanReplay> replay;
  };

  // A phase watches those of the variables that it has, or else its loss.
  void AddPhase(Phase phase) {
    const Program& program = trainer_.program(phase);
    const Program& other =
        trainer_.program(static_cast<Phase>(trainer_.phases() - 1 - static_cast<int>(phase)));
    Names watched = options_.watch;
    std::erase_if(watched, [&](const std::string& name) {
      return program.FindVar(0, name) == nullptr && other.FindVar(0, name) != nullptr;
    });
    auto& history = result_.watched.emplace_back();
    for (const std::string& name : watched) history.emplace_back(name, std::vector<double>());
    if (options_.watch.empty() && !LossName(program).empty()) watched = {LossName(program)};
    Names fetch = watched;
    if (phase == Phase::kJoin)
      fetch.insert(fetch.end(), options_.fetch.begin(), options_.fetch.end());
    phases_.push_back({std::move(watched), trainer_.StepPlan(phase, fetch),
                       std::make_unique<NanReplay>(program, trainer_.executor())});
  }

  void Resume() {
    std::optional<TrainingState> saved = checkpoints_->RestoreNewest();
    if (!saved) return;
    state_ = *std::move(saved);
    Within(options_.checkpoint.string(), [&] { FindPlace(state_, data_.spec(), passes_); });
    // Passes that have come since are trained on, even if earlier runs had more epochs.
    if (!state_.open && state_.pass > 0) state_.epoch = std::min(state_.epoch, options_.epochs - 1);
    result_.resumed_at = state_.step();
    LOG(INFO) << "resuming from " << options_.checkpoint.string() << " after step " << state_.step()
              << (state_.epoch >= options_.epochs ? "; all epochs over these files are done" : "");
  }

  bool Asked() const { return options_.interrupted && options_.interrupted(); }
  bool StopsEarly() const { return stopping_ && stopping_->RanOut(state_); }

  FitResult Interrupt() {
    Save();
    result_.ending = FitResult::kInterrupted;
    return std::move(result_);
  }

  // Unless nothing has happened since the last one.
  void Save() {
    if (!options_.checkpoint.empty() && unsaved_) Write();
  }

  void Write() {
    Untimed([&] { checkpoints_->Write(state_); });
    unsaved_ = false;
  }

  void RunEpoch() {
    const double seconds = result_.seconds;
    const int64_t used = result_.rows.used;

    Timed([&] { data_.ForEachPass([&](Dataset& pass) { RunPass(pass); }, state_.pass); });
    Require(state_.rows.used > 0, Describe(data_), " holds no rows to train on");
    EpochSummary epoch{.epoch = state_.epoch + 1, .rows = state_.rows};
    epoch.rows_per_second =
        static_cast<double>(result_.rows.used - used) / (result_.seconds - seconds);
    for (size_t phase = 0; phase < phases_.size(); ++phase) {
      auto& means = epoch.means.emplace_back();
      for (const std::string& name : phases_[phase].watched)
        means.emplace_back(name, state_.means[Title(phase, name)].value());
    }
    if (options_.before_evaluation) options_.before_evaluation(epoch.rows);
    bool best = false;
    if (options_.eval != nullptr) {
      epoch.evaluation = trainer_.Evaluate(*options_.eval, evaluation_);
      Require(epoch.evaluation->rows.used > 0, Describe(*options_.eval),
              " holds no rows to evaluate");
      Plot("eval/", epoch.evaluation->scores);
      best = stopping_ && stopping_->Judge(epoch.evaluation->scores, checkpoints_->next(), state_);
    }
    state_.EndEpoch();
    unsaved_ = true;
    best ? Write() : Save();
    state_.BeginNextEpoch();
    result_.epochs.push_back(epoch);
    if (options_.after_epoch) options_.after_epoch(epoch);
  }

  void Timed(FunctionRef<void()> work) {
    const double start = Now() - paused_;
    const absl::Cleanup count = [&] { result_.seconds += Now() - paused_ - start; };
    work();
  }

  void Untimed(FunctionRef<void()> work) {
    const double start = Now();
    work();
    paused_ += Now() - start;
  }

  uint64_t Shuffle() const { return options_.first_epoch + state_.epoch; }

  void RunPass(Dataset& data) {
    const PassFiles& files = passes_[state_.pass];
    PassSummary pass{.epoch = state_.epoch + 1, .name = files.name};
    if (!state_.open) {
      if (options_.score_before) {
        Untimed([&] { pass.before = trainer_.Evaluate(data, evaluation_, Shuffle()); });
        Plot("next_pass/", pass.before->scores);
      }
      std::vector<FileStamp>& stamps = stamps_[state_.pass];
      if (stamps.empty() && !options_.checkpoint.empty() && ThisRank() == 0)
        Untimed([&] { stamps = StampFiles(data_.spec(), files.files); });
      state_.BeginPass(data_.spec(), files.folder, stamps);
    }
    while (state_.open->phase < trainer_.phases()) RunPhase(data, *state_.open);
    Untimed([&] {
      if (options_.after_pass) options_.after_pass(pass);
    });
    result_.passes.push_back(std::move(pass));
    state_.EndPass();
    unsaved_ = true;
    if (state_.pass < std::ssize(passes_) || options_.eval != nullptr) Save();
  }

  void RunPhase(Dataset& data, OpenPass& open) {
    const FlushSubnormals flush;
    const OpenPass before = open;
    const auto phase = static_cast<Phase>(open.phase);
    std::unique_ptr<ShardReader> reader = data.ReadShards(Shuffle(), phase, open.taken);
    const ShardReader& shards = *reader;
    Stepper stepper(trainer_.executor(), phases_[open.phase].plan, std::move(reader));
    trainer_.executor().set_runs(state_.steps[open.phase]);
    const auto note_place = [&] { open.taken = shards.Taken(open.batches - before.batches); };
    try {
      while (Step(stepper, open)) {
        if (options_.checkpoint_every == 0 || state_.step() % options_.checkpoint_every != 0)
          continue;
        note_place();
        Save();
      }
    } catch (const Error& error) {
      // Only after an interrupt are the other ranks sure to be here too.
      if (Ranks() != nullptr && dynamic_cast<const Interrupted*>(&error) == nullptr) throw;
      note_place();
      const int64_t rejected = open.skipped_rows - before.skipped_rows;
      const int64_t rows = open.rows - before.rows;
      result_.rows += {.read = rows, .used = rows - rejected, .rejected = rejected};
      throw;
    }
    if (open.skipped * kStepsForEachSkipped > open.batches) {
      throw StepError(
          Cat(open.skipped, " of the pass's ", open.batches,
              " steps were not finite, which is more than a twentieth: training has diverged"));
    }
    RowAccount rows = OverRanks(stepper.reader().account());
    rows += {.used = -open.skipped_rows, .rejected = open.skipped_rows};
    state_.rows += rows;
    result_.rows += rows;
    result_.rows += {.read = -before.rows,
                     .used = before.skipped_rows - before.rows,
                     .rejected = -before.skipped_rows};
    PlotMeans();
    open = {.phase = open.phase + 1, .taken = std::vector<int64_t>(RankCount())};
  }

  // False at the end of the pass.
  bool Step(Stepper& stepper, OpenPass& open) {
    bool finite = true;
    try {
      if (!stepper.Step(Asked())) return false;
    } catch (const StepError& error) {
      Skip(stepper, error, open);
      finite = false;
    }
    ++open.batches;
    open.rows += stepper.rows();
    unsaved_ = true;
    if (!finite) return true;
    state_.skipped_in_a_row = 0;
    ++state_.steps[open.phase];
    ++result_.steps;
    Watch(stepper, open.phase);
    if (!options_.after_step) return true;
    const auto fetch = [&](size_t index) {
      return trainer_.executor().Result(phases_[0].watched.size() + index).CopyTo({});
    };
    options_.after_step(
        {state_.epoch + 1, static_cast<Phase>(open.phase), stepper.reader(), fetch});
    return true;
  }

  // Throws unless the step failed for not being finite, and may be skipped.
  void Skip(Stepper& stepper, const StepError& error, OpenPass& open) {
    const std::optional<std::string> cause =
        phases_[open.phase].replay->FindCause(stepper, error, state_.steps[open.phase]);
    if (!cause) throw error;
    const std::string message = Cat("step ", state_.step() + 1, ": ", *cause);
    if (options_.on_nan == OnNan::kStop)
      throw StepError(message + "\n  the step changed nothing; --on_nan skip drops such batches");
    if (++state_.skipped_in_a_row == kMostSkippedInARow) {
      throw StepError(Cat(kMostSkippedInARow,
                          " steps in a row were not finite: training has diverged. The last was ",
                          message));
    }
    LOG_IF(WARNING, ++result_.skipped_steps <= kWarnedSteps) << "batch skipped at " << message;
    ++open.skipped;
    open.skipped_rows += stepper.rows();
    const auto& on_reject = data_.spec().options.on_reject;
    const Batch& batch = stepper.reader().batch();
    for (int64_t row = 0; on_reject && row < batch.rows(); ++row)
      on_reject({batch.PlaceOf(row), "its batch was not finite"});
  }

  static std::string Title(size_t phase, const std::string& name) {
    return (phase == 0 ? "train/" : "update/") + name;
  }

  void Watch(const Stepper& stepper, size_t phase) {
    const Names& names = phases_[phase].watched;
    const auto mine = static_cast<double>(stepper.reader().batch().rows());
    const auto rows = static_cast<double>(stepper.rows());
    std::vector<double> means(names.size());
    for (size_t i = 0; i < names.size() && mine > 0; ++i) {
      means[i] = mine / rows *
                 Within(Quoted(names[i]), [&] { return MeanOf(trainer_.executor().Result(i)); });
    }
    SumOverRanks(means.data(), std::ssize(means));
    for (size_t i = 0; i < names.size(); ++i) {
      state_.means[Title(phase, names[i])].Add(means[i], rows);
      if (curves_) unplotted_[Title(phase, names[i])].Add(means[i], rows);
      if (!options_.watch.empty()) result_.watched[phase][i].second.push_back(means[i]);
    }
    if (state_.step() % options_.log_every == 0) PlotMeans();
  }

  void PlotMeans() {
    for (const auto& [title, mean] : std::exchange(unplotted_, {}))
      curves_->Add(title, state_.step(), mean.value());
    if (curves_) curves_->Flush();
  }

  void Plot(const std::string& prefix, const Scores& scores) {
    if (!curves_) return;
    for (const auto& [name, score] : scores) curves_->Add(prefix + name, state_.step(), score);
    curves_->Flush();
  }

  Trainer& trainer_;
  Dataset& data_;
  const FitOptions& options_;
  const std::vector<PassFiles> passes_;
  EvaluationOptions evaluation_;
  std::vector<PhasePlan> phases_;
  std::optional<EarlyStopping> stopping_;
  std::optional<Checkpoints> checkpoints_;
  std::optional<Curves> curves_;
  std::map<std::string, RunningMean> unplotted_;
  TrainingState state_;
  bool unsaved_ = false;
  std::map<int64_t, std::vector<FileStamp>> stamps_;  // by pass
  double paused_ = 0;                                 // seconds
  FitResult result_;
};

}  // namespace

FitResult Fit(Trainer& trainer, Dataset& data, const FitOptions& options) {
  RequireValid(options);
  RequireRanksAgree(trainer, data, options);
  return Fitter(trainer, data, options).Run();
}

}  // namespace oarlock
