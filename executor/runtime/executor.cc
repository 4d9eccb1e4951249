#include "executor/runtime/executor.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "executor/passes/passes.h"
#include "executor/runtime/nan_check.h"
#include "framework/base/communicator.h"
#include "kernels/math/precision.h"

namespace oarlock {
namespace {

Variable PrototypeFor(const VarDesc& declared, const Variable& feed) {
  Require(declared.unsupported.empty(), declared.unsupported);
  Require(feed.has_tensor() && feed.has_value(),
          "it must be a tensor or a SelectedRows that holds a value");
  const Tensor& tensor = feed.tensor();
  Require(tensor.dtype() == declared.type.dtype, "it is ", tensor.dtype(),
          ", but the program declares ", declared.type.dtype);
  Require(tensor.place().on_host() && tensor.layout() == Layout::kPlain,
          "it must be on the host, in plain layout");
  VarDesc seen{.kind = feed.Is<Tensor>() ? VarKind::kTensor : VarKind::kSelectedRows,
               .type = {tensor.dtype(), tensor.dims(), tensor.lod().levels()}};
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const bool fixed = declared.type.dims.rank() == tensor.rank() &&
                       declared.type.dims[axis] == tensor.dims()[axis];
    if (!fixed || (axis == 0 && feed.Is<SelectedRows>())) seen.type.dims[axis] = kUnknown;
  }
  return seen.Prototype();
}

bool SameKind(const Variable& prototype, const Variable& feed) {
  return feed.has_tensor() && feed.Is<Tensor>() == prototype.Is<Tensor>() &&
         feed.tensor().dtype() == prototype.tensor().dtype() &&
         feed.tensor().rank() == prototype.tensor().rank() &&
         feed.tensor().lod().levels() == prototype.tensor().lod().levels();
}

// MPI moves what has been started only while it is being called.
class RankProgress final : public StepObserver {
 public:
  void Before(const Step&, Frame&) override {}
  void After(const Step&, Frame&) override { Ranks()->Progress(); }
};

}  // namespace

BlockRequest RequestFor(const Program& program, std::span<const NamedVariables> feeds,
                        const Names& fetch) {
  BlockRequest request;
  for (const std::string& name : fetch) request.results.push_back({name});
  if (feeds.empty()) return request;
  for (const auto& [name, first] : feeds[0]) {
    Within(Cat("feed ", Quoted(name)), [&] {
      const VarDesc* declared = program.FindVar(0, name);
      Require(declared != nullptr, "the program has no such variable; its feed ops take ",
              Attribute(program.FeedNames()));
      Variable prototype = PrototypeFor(*declared, first);
      for (const NamedVariables& other : feeds.subspan(1)) {
        Require(other.size() == feeds[0].size() && other.contains(name),
                "every feed must hold the same names");
        const Variable next = PrototypeFor(*declared, other.at(name));
        Require(SameKind(prototype, next), "it is a ", first, " in one feed, and a ",
                other.at(name), " in another");
        Dims dims = prototype.tensor().dims();
        for (int axis = 0; axis < dims.rank(); ++axis)
          dims[axis] = std::min(dims[axis], next.tensor().dims()[axis]);
        prototype.mutable_tensor().Resize(next.tensor().dtype(), dims);
      }
      request.inputs.push_back({name, std::move(prototype)});
    });
  }
  return request;
}

bool Fits(const BlockRequest& request, const NamedVariables& feeds) {
  return std::ranges::equal(
      request.inputs, feeds, [](const BlockRequest::Input& input, const auto& entry) {
        const auto& [name, feed] = entry;
        return input.name == name && SameKind(input.prototype, feed) && feed.has_value() &&
               feed.tensor().place().on_host() && feed.tensor().layout() == Layout::kPlain &&
               Agree(input.prototype.tensor().dims(), feed.tensor().dims());
      });
}

std::shared_ptr<const Plan> Compile(const Program& program, const BlockRequest& request,
                                    const RunOptions& options, Purpose purpose) {
  PlanOptions planning = options;  // NOLINT(cppcoreguidelines-slicing)
  planning.passes &= !options.check_nan_inf;
  return Plan::Compile(program, request, planning, purpose);
}

Executor::Executor(Scope& scope, const RunOptions& options)
    : scope_(scope),
      options_(options),
      device_(LeaseDevice(DeviceName::Parse(options.device))),
      worker_(device_.get()) {
  if (options_.threads == 0) options_.threads = AllowedCores();
  worker_.seed = options.seed;
  if (HasBFloat16()) {
    for (Context* context : {&worker_.host, &worker_.device})
      context->set_precision(options.precision);
  }
  static RankProgress progress;
  if (Ranks() != nullptr) worker_.observers.push_back(&progress);
  if (options.observer != nullptr) worker_.observers.push_back(options.observer);
  if (options.check_nan_inf) worker_.observers.push_back(&NanCheck());
}

void Executor::Prepare(const std::shared_ptr<const Plan>& plan) {
  const auto found = std::ranges::find(bound_, plan, &Bound::plan);
  if (found != bound_.end()) return bound_.splice(bound_.begin(), bound_, found);
  // No one can ask for these again.
  std::erase_if(bound_, [](const Bound& bound) { return bound.plan.use_count() == 1; });
  const ThreadBudget budget(options_.threads);
  bound_.push_front({plan, plan->NewFrame(worker_, scope_)});
}

void Executor::Run(const std::shared_ptr<const Plan>& plan, const NamedVariables& feeds) {
  Prepare(plan);
  const ThreadBudget budget(options_.threads);
  Bound& bound = bound_.front();
  Require(feeds.size() == plan->inputs().size(), "the plan takes ", plan->inputs().size(),
          " feeds, not ", feeds.size());
  worker_.run = bound.runs;
  for (Context* context : {&worker_.host, &worker_.device})
    context->BeginRun(plan->purpose() < Purpose::kRun);
  if (device_) plan->PlaceParameters(*bound.frame);
  try {
    auto slot = plan->inputs().begin();
    for (const auto& [name, feed] : feeds) {
      if (options_.check_nan_inf) RequireFiniteFeed(name, feed);
      // The caller may have refilled it through an old pointer, so any packed copy of it is stale.
      if (feed.has_tensor() && feed.tensor().buffer()) feed.tensor().buffer()->mutable_data();
      bound.frame->Bind(slot++->index,
                        const_cast<Variable*>(&feed));  // a plan never writes its inputs
    }
    plan->Run(*bound.frame);
  } catch (const NotFinite& error) {
    throw NotFinite(Cat("step ", bound.runs + 1, ": ", error.what()));
  }
  ++bound.runs;
  if (device_) device_->Wait();
}

const Variable& Executor::Result(size_t index) const {
  return bound_.front().frame->variable(bound_.front().plan->results().at(index));
}

NamedVariables Executor::Fetch(const Names& names) const {
  NamedVariables fetched;
  for (size_t i = 0; i < names.size(); ++i) {
    Require(Result(i).has_value(), Quoted(names[i]),
            " has no value: the branch that writes it did not run");
    fetched[names[i]] = Result(i).CopyTo({});
  }
  return fetched;
}

NamedVariables Executor::RunOnce(const Program& program, const NamedVariables& feeds,
                                 const Names& fetch, Purpose purpose) {
  Run(Compile(program, RequestFor(program, {&feeds, 1}, fetch), options_, purpose), feeds);
  const absl::Cleanup release = [&] { bound_.pop_front(); };
  return Fetch(fetch);
}

}  // namespace oarlock
