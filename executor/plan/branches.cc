#include "executor/plan/branches.h"

#include <algorithm>

namespace oarlock {
namespace {

bool IsRecurrent(const Step& step) {
  const std::string& type = step.op->type();
  return type == "gru" || type == "lstm" || type.starts_with("fused_indexed_") || type == "lstmp";
}

bool Feeds(std::span<const Step> writers, std::span<const Step> readers) {
  for (const Step& writer : writers) {
    for (const ValueId id : writer.Writes()) {
      if (std::ranges::any_of(readers, [&](const Step& reader) {
            return std::ranges::count(reader.Reads(), id) > 0;
          }))
        return true;
    }
  }
  return false;
}

// The second branch's view of the frame: the same variables, with scratch memory of its own.
struct Twin final : Resource {
  Worker worker{nullptr};
  Frame frame{worker};
};

// With more threads and sequences than that, each layer does better to share out its sequences.
bool SuitsTwoThreads(const Step& first, const Frame& frame) {
  if (Threads() <= 2) return Threads() == 2;
  return std::ranges::any_of(first.op->inputs(), [&](const Use& use) {
    if (!frame.variable(*use.slot).has_tensor()) return false;
    const LoD& lod = frame.lod(*use.slot);
    return !lod.empty() && lod.Sequences(-1) == 1;
  });
}

}  // namespace

void FindBranches(std::vector<Step>& steps, const std::vector<bool>& constant) {
  constexpr size_t kLongest = 4;
  const auto may_join = [&](size_t i) {
    const Schema& schema = steps[i].op->schema();
    return !constant[i] && !OnDevice(steps[i].library) && !schema.random && !schema.side_effect &&
           dynamic_cast<const OperatorWithKernel*>(steps[i].op.get()) != nullptr &&
           !steps[i].op->info().overridden() && steps[i].op->info().plugin.empty();
  };
  const auto range = [&](size_t begin, size_t end) {
    return std::span<const Step>(steps).subspan(begin, end - begin);
  };
  for (size_t middle = 1, taken = 0; middle < steps.size(); ++middle) {
    if (!IsRecurrent(steps[middle - 1]) || !may_join(middle - 1)) continue;
    size_t last = middle;
    while (last < std::min(steps.size() - 1, middle + kLongest) && may_join(last) &&
           !IsRecurrent(steps[last]))
      ++last;
    const std::span second = range(middle, last + 1);
    if (!IsRecurrent(steps[last]) || !may_join(last) || Feeds(range(middle - 1, middle), second))
      continue;
    size_t begin = middle - 1;
    while (begin > taken && middle - begin < second.size() && may_join(begin - 1) &&
           !Feeds(range(begin - 1, begin), second))
      --begin;
    steps[begin].fork = {middle - begin, second.size()};
    middle = taken = last + 1;
  }
}

void RunBranches(std::span<const Step> steps, Frame& frame, StepRunner run) {
  const Step::Fork& fork = steps[0].fork;
  if (!SuitsTwoThreads(steps[0], frame)) return run(steps, frame);
  if (!frame.worker().observers.empty()) {
    const ThreadBudget alone(1);  // which gives the same bits
    return run(steps, frame);
  }
  auto& handle = frame.mutable_variable(fork.twin).Become<ResourceHandle>();
  if (!handle) handle = std::make_shared<Twin>();
  auto& twin = static_cast<Twin&>(*handle);
  twin.worker.host.BeginRun(frame.worker().host.predicts());
  twin.worker.host.set_precision(frame.worker().host.precision());
  const std::span second = steps.subspan(fork.first);
  for (const Step& step : second) {
    for (const auto* uses : {&step.op->inputs(), &step.op->outputs()}) {
      for (const Use& use : *uses)
        twin.frame.Bind(use.slot->index, &frame.mutable_variable(*use.slot));
    }
  }
  ParallelTasks(2, [&](int64_t branch) {
    branch == 0 ? run(steps.first(fork.first), frame) : run(second, twin.frame);
  });
}

}  // namespace oarlock
