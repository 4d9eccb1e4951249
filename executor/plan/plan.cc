#include "executor/plan/plan.h"

#include "executor/passes/passes.h"
#include "executor/plan/branches.h"
#include "executor/plan/transform.h"
#include "framework/base/causes.h"

namespace oarlock {
namespace {

Place PlaceFor(const Variable& prototype, Worker& worker) {
  return prototype.tensor().place().on_host() ? Place() : worker.device.place();
}

// Of the prototype's kind, place and layout, with no value.
Variable Instantiate(const Variable& prototype, Worker& worker) {
  if (prototype.Is<ResourceHandle>()) {
    Variable none;
    none.Become<ResourceHandle>();
    return none;
  }
  Variable variable = prototype;
  variable.Clear();
  if (variable.has_tensor()) variable.set_place(PlaceFor(prototype, worker));
  return variable;
}

void RunInTurn(std::span<const Step> steps, Frame& frame) {
  Worker& worker = frame.worker();
  for (const Step& step : steps) {
    try {
      if (OnDevice(step.library)) worker.host.BeginStep(Library::kCpu);
      frame.BeginStep(*step.op, step.library);
      for (const Use& use : step.must_be_set) {
        Require(frame.variable(*use.slot).has_value(), use,
                " has no value: the branch that writes it did not run");
      }
      for (StepObserver* observer : worker.observers) observer->Before(step, frame);
      step.op->Run(frame);
      for (StepObserver* observer : worker.observers) observer->After(step, frame);
    } catch (const NotFinite& error) {
      throw NotFinite(ExplainFailure(step, &frame, error.what()));
    } catch (const std::exception& error) {
      if (step.op->type() == "read") throw;  // it names the file and the line
      Fail(ExplainFailure(step, &frame, CauseOf(error)));
    }
  }
}

}  // namespace

std::string Step::KernelName() const {
  return dynamic_cast<const OperatorWithKernel*>(op.get()) != nullptr ? ToString(library) : "none";
}

std::string Step::Title() const {
  const auto* transform = dynamic_cast<const Transform*>(op.get());
  return transform != nullptr ? transform->title : op->type();
}

Names Plan::Parameters() const {
  Names names;
  for (const SlotInfo& slot : slots_) {
    if (slot.kind == SlotInfo::kRead) names.push_back(slot.name);
  }
  return names;
}

std::unique_ptr<Frame> Plan::NewFrame(Worker& worker) const {
  Scope none;
  return NewFrame(worker, none);
}

std::unique_ptr<Frame> Plan::NewFrame(Worker& worker, Scope& scope) const {
  auto frame = std::make_unique<Frame>(worker);
  std::map<int, std::shared_ptr<Buffer>> buffers;
  Names absent;
  for (int i = 0; i < std::ssize(slots_); ++i) {
    const SlotInfo& slot = slots_[i];
    Variable* variable = nullptr;
    if (slot.kind == SlotInfo::kOwned) {
      variable = &(frame->NewVariable() = Instantiate(slot.prototype, worker));
    } else if (slot.kind == SlotInfo::kRead || slot.kind == SlotInfo::kWritten) {
      variable = scope.Find(slot.name);
      if (slot.kind == SlotInfo::kRead && (variable == nullptr || !variable->has_value())) {
        absent.push_back(Quoted(slot.name));
        continue;
      }
      if (variable == nullptr) variable = &scope.Local(slot.name);
    }
    if (slot.buffer >= 0) {
      std::shared_ptr<Buffer>& buffer = buffers[slot.buffer];
      if (!buffer) buffer = std::make_shared<Buffer>(PlaceFor(slot.prototype, worker));
      variable->mutable_tensor().UseBuffer(buffer);
    }
    frame->Bind(i, variable);
  }
  Require(absent.empty(), "no value was loaded or initialised for ", Join(absent));
  PlaceParameters(*frame);
  RunSteps(constant_steps_, *frame);
  return frame;
}

void Plan::PlaceParameters(Frame& frame) const {
  for (int i = 0; i < std::ssize(slots_); ++i) {
    if (slots_[i].kind != SlotInfo::kRead || !frame.variable({i}).has_tensor()) continue;
    const Place place = PlaceFor(slots_[i].prototype, frame.worker());
    if (frame.tensor({i}).place().on_host() != place.on_host())
      frame.mutable_variable({i}) = frame.variable({i}).CopyTo(place);
  }
}

void Plan::RunSteps(const std::vector<Step>& steps, Frame& frame) {
  for (std::span rest(steps); !rest.empty();) {
    const Step::Fork& fork = rest[0].fork;
    const size_t count = std::max<size_t>(fork.first + fork.second, 1);
    fork.first > 0 ? RunBranches(rest.first(count), frame, RunInTurn)
                   : RunInTurn(rest.first(1), frame);
    rest = rest.subspan(count);
  }
}

}  // namespace oarlock
