#include "executor/runtime/predictor.h"

#include <absl/cleanup/cleanup.h>

#include "framework/program/model_files.h"

namespace oarlock {

Predictor::Predictor(const Path& model, const PredictorOptions& options)
    : options_(options), model_(Model::Load(model, options.params)) {
  if (options_.fetch.empty()) options_.fetch = model_.program.FetchNames();
  Require(!options_.fetch.empty(), model.string(),
          " has no fetch ops, so its outputs must be named");
  model_.LoadInto(scope_, model_.Parameters());
  try {
    rows_.emplace(model_.program,
                  LoadFeedDesc(FindModel(model).program.parent_path() / "data_feed.prototxt"));
  } catch (const Error& error) {
    no_rows_ = error.what();
  }
}

NamedVariables Predictor::PredictRows(std::string_view text) const {
  if (!rows_) Fail("this model takes only tensors: ", no_rows_);
  return Predict(rows_->Parse(text));
}

// A plan depends only on types, ranks and which declared dims hold, so there are few.
std::shared_ptr<const Plan> Predictor::PlanFor(const NamedVariables& feeds) const {
  for (const Compiled& compiled : plans_) {
    if (Fits(compiled.request, feeds)) return compiled.plan;
  }
  BlockRequest request = RequestFor(model_.program, {&feeds, 1}, options_.fetch);
  auto plan = Compile(model_.program, request, options_, Purpose::kPredict);
  return plans_.emplace_back(std::move(request), std::move(plan)).plan;
}

NamedVariables Predictor::Predict(const NamedVariables& feeds) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Plan> plan = PlanFor(feeds);
  if (idle_.empty()) idle_.push_back(std::make_unique<Executor>(scope_, options_));
  idle_.back()->Prepare(plan);  // which may move parameters to the device
  std::unique_ptr<Executor> executor = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  const absl::Cleanup give_back = [&] {
    const std::scoped_lock again(mutex_);
    idle_.push_back(std::move(executor));
  };
  executor->Run(plan, feeds);
  return executor->Fetch(options_.fetch);
}

}  // namespace oarlock
