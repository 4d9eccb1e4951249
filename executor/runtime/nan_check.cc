#include "executor/runtime/nan_check.h"

#include "executor/passes/passes.h"
#include "executor/plan/plan.h"
#include "kernels/check/finite.h"

namespace oarlock {
namespace {

template <class Name>
void RequireFinite(Context& host, Context& device, const Variable& variable, const Name& name) {
  const Tensor* tensor = variable.has_tensor() ? &variable.tensor() : nullptr;
  if (tensor == nullptr || AllFinite(host, device, {&tensor, 1})) return;
  throw NotFinite(Cat(name, ' ', DescribeNotFinite(variable).value_or("is not finite")));
}

class OutputCheck final : public StepObserver {
 public:
  void Before(const Step&, Frame&) override {}
  void After(const Step& step, Frame& frame) override {
    if (step.members.empty()) return;  // it only moved values that were checked
    Worker& worker = frame.worker();
    worker.device.BeginStep(Library::kCuda);
    for (const Use& use : step.op->outputs())
      RequireFinite(worker.host, worker.device, frame.variable(*use.slot), use);
  }
};

}  // namespace

StepObserver& NanCheck() {
  static OutputCheck check;
  return check;
}

void RequireFiniteFeed(const std::string& name, const Variable& feed) {
  Context host;
  RequireFinite(host, host, feed, Cat("feed ", Quoted(name)));
}

}  // namespace oarlock
