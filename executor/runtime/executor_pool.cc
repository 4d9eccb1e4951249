#include "executor/runtime/executor_pool.h"

#include <absl/cleanup/cleanup.h>

#include <utility>

namespace oarlock {

ExecutorPool::ExecutorPool(const Program& program, Scope& scope, std::mutex& frames,
                           const RunOptions& options, Purpose purpose, Names fetch)
    : program_(program),
      scope_(scope),
      options_(options),
      purpose_(purpose),
      fetch_(std::move(fetch)),
      frames_(frames) {}

// A plan depends only on types, ranks and which declared dims hold, so there are few.
std::shared_ptr<const Plan> ExecutorPool::PlanFor(const NamedVariables& feeds) {
  for (const Compiled& compiled : plans_) {
    if (Fits(compiled.request, feeds)) return compiled.plan;
  }
  BlockRequest request = RequestFor(program_, {&feeds, 1}, fetch_);
  auto plan = Compile(program_, request, options_, purpose_);
  return plans_.emplace_back(std::move(request), std::move(plan)).plan;
}

NamedVariables ExecutorPool::Run(const NamedVariables& feeds, uint64_t version,
                                 std::optional<uint64_t> step) {
  std::unique_lock lock(frames_);
  // A frame that predicts keeps values that it made from the parameters.
  if (std::exchange(version_, version) != version && purpose_ == Purpose::kPredict) idle_.clear();
  const std::shared_ptr<const Plan> plan = PlanFor(feeds);
  if (idle_.empty()) idle_.push_back(std::make_unique<Executor>(scope_, options_));
  idle_.back()->Prepare(plan);
  std::unique_ptr<Executor> executor = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  const absl::Cleanup give_back = [&] {
    const std::scoped_lock again(frames_);
    idle_.push_back(std::move(executor));
  };
  if (step) executor->set_runs(*step);
  executor->Run(plan, feeds);
  return executor->Fetch(fetch_);
}

}  // namespace oarlock
