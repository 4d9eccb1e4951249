// Import, prune, check, fuse, choose kernels and transforms, fold, assign memory.
#include <algorithm>
#include <limits>

#include "executor/passes/fusion.h"
#include "executor/passes/passes.h"
#include "executor/passes/ranks.h"
#include "executor/plan/branches.h"
#include "executor/plan/lowering.h"
#include "executor/plan/transform.h"
#include "framework/base/communicator.h"

namespace oarlock {
namespace {

Target MakeTarget(const PlanOptions& options, Purpose purpose) {
  const DeviceName name = DeviceName::Parse(options.device);
  for (const auto& [type, library] : options.forced_kernels) {
    Require(Registry::Get().Find(type) != nullptr, "--force_kernel names ", Quoted(type),
            ", which is not an op type");
  }
  for (const std::string& fusion : options.disabled_fusions) {
    Registry::Get();  // which adds the fusions
    std::set<std::string> known;
    for (const Fusion& other : Fusions()) known.insert(other.name);
    Require(known.contains(fusion), "there is no fusion ", Quoted(fusion), "; they are ",
            Join(known));
  }
  return {{name.is_cpu() ? nullptr : &FindBackend(name.backend), name, options.disabled_libraries,
           options.forced_kernels},
          {name.is_cpu() ? Place::kCpu : Place::kCuda},
          purpose};
}

}  // namespace

class Planner {
 public:
  Planner(const Program& program, int block, const PlanOptions& options, const Target& target)
      : graph_(program, block), options_(options), target_(target) {}

  std::shared_ptr<const Plan> Run(const BlockRequest& request) {
    const bool outermost = request.block == 0;
    Import(graph_, request);
    if (target_.purpose < Purpose::kScore) graph_.stores.clear();
    Prune(graph_, target_.purpose >= Purpose::kRun);
    for (ValueId id : graph_.stores) changing_.insert(graph_.values[id].name);
    Check(graph_, target_.policy);
    const bool spread = outermost && target_.purpose == Purpose::kTrain && Ranks() != nullptr;
    if (spread) SpreadOverRanks(graph_);
    if (options_.passes) ApplyFusions(graph_, target_.policy, options_.disabled_fusions);
    if (spread) StartSumsEarly(graph_);
    if (outermost && target_.purpose == Purpose::kTrain) AddGate(graph_);
    steps_ = Lower(
        graph_, request, target_, [&](const BlockRequest& inner) -> std::shared_ptr<const Block> {
          return Planner(*graph_.site.program, inner.block, options_, target_).Run(inner);
        });
    FindLifetimes();
    const std::vector<bool> constant = FindConstantSteps();
    UpdateInPlace();
    OverwriteLastUses();
    if (options_.passes) AddBranches(constant);
    plan_->purpose_ = target_.purpose;
    plan_->slots_.resize(graph_.values.size());
    AssignBuffers();
    for (ValueId id : graph_.inputs) plan_->inputs_.push_back(Bind(id));
    for (ValueId id : graph_.results) plan_->results_.push_back(Bind(id));
    for (size_t i = 0; i < steps_.size(); ++i) {
      for (const auto* uses : {&steps_[i].op->inputs(), &steps_[i].op->outputs()}) {
        for (const Use& use : *uses) *use.slot = Bind(use.slot->index);
      }
      if (steps_[i].fork.twin) Bind(steps_[i].fork.twin.index);
      (constant[i] ? plan_->constant_steps_ : plan_->steps_).push_back(std::move(steps_[i]));
    }
    return plan_;
  }

 private:
  static constexpr int kForever = std::numeric_limits<int>::max();
  static constexpr int kUntilGradient = kForever - 1;  // of a loop, which comes before the gate

  // Views keep the memory of their sources in use.
  void FindLifetimes() {
    last_read_.assign(graph_.values.size(), -1);
    for (ValueId id : graph_.results) last_read_[id] = kForever;
    for (int i = static_cast<int>(steps_.size()) - 1; i >= 0; --i) {
      const OperatorBase& op = *steps_[i].op;
      const auto* block = dynamic_cast<const BlockOperator*>(&op);
      const int until = dynamic_cast<const WriteBack*>(&op) != nullptr ? kForever
                        : block != nullptr && block->KeepsInputs()     ? kUntilGradient
                                                                       : i;
      const auto extend = [&](Slot slot, int step) {
        last_read_[slot.index] = std::max(last_read_[slot.index], step);
      };
      for (const Use& use : op.inputs()) {
        if (!use.spec->shape_only) extend(*use.slot, until);
      }
      const auto* view = dynamic_cast<const ViewOperator*>(&op);
      if (view != nullptr && view->view()) extend(view->source(), last_read_[view->view().index]);
    }
  }

  // An in-place output goes straight to its parameter, and needs no write-back, if the step is sure
  // to be kept and nothing needs the old value afterwards.
  void UpdateInPlace() {
    if (graph_.stores.empty()) return;
    for (int i = 0; i < std::ssize(steps_); ++i) {
      if (target_.purpose == Purpose::kTrain && !steps_[i].after_gate) continue;
      for (const Use& use : steps_[i].op->outputs()) {
        if (use.spec->in_place == nullptr || !*use.spec->in_place) continue;
        const ValueId old = use.spec->in_place->index;
        const Value& before = graph_.values[old];
        Value& after = graph_.values[use.slot->index];
        const bool stored =
            graph_.values[before.storage].source == Value::kStored && before.name == after.name;
        const bool free =
            last_read_[old] == i || (steps_[i].after_gate && last_read_[old] == kUntilGradient);
        if (stored && free) after.storage = before.storage;
      }
    }
    auto& write_back = static_cast<WriteBack&>(*steps_.back().op);
    std::vector<ValueId> values;
    graph_.stores.clear();
    for (size_t i = 0; i < write_back.values.size(); ++i) {
      const ValueId id = write_back.values[i].index;
      if (graph_.values[id].storage != id) continue;
      values.push_back(id);
      graph_.stores.push_back(write_back.stored[i].index);
    }
    Node rest = values.empty()
                    ? Node()
                    : graph_.MakeNode({"write_back", {{"X", values}}, {{"Out", graph_.stores}}},
                                      &write_back.info());
    steps_.pop_back();
    if (rest.op) steps_.push_back({std::move(rest)});
  }

  // An in-place output also takes over a kernel's result that nothing reads later.
  void OverwriteLastUses() {
    std::set<ValueId> owned;
    for (int i = 0; i < std::ssize(steps_); ++i) {
      if (dynamic_cast<const OperatorWithKernel*>(steps_[i].op.get()) == nullptr) continue;
      for (const Use& use : steps_[i].op->outputs()) {
        const ValueId id = use.slot->index;
        Value& value = graph_.values[id];
        if (value.storage != id || changing_.contains(value.name)) continue;
        const ValueId old = use.spec->in_place != nullptr ? use.spec->in_place->index : -1;
        if (!owned.contains(old) || last_read_[old] != i ||
            std::ranges::count(steps_[i].Reads(), old) > 1 || !steps_[i].after_gate) {
          owned.insert(id);
          continue;
        }
        value.storage = old;
        last_read_[old] = std::max(i, last_read_[id]);
      }
    }
  }

  std::vector<bool> FindConstantSteps() {
    std::vector<bool> steps(steps_.size());
    if (!options_.passes) return steps;
    std::vector<bool> constant(graph_.values.size());
    for (size_t id = 0; id < constant.size(); ++id) {
      const Value& value = graph_.values[id];
      constant[id] = value.source == Value::kStored && value.meta.has_tensor() &&
                     !changing_.contains(value.name) &&
                     (target_.purpose == Purpose::kPredict || target_.purpose == Purpose::kScore);
    }
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Schema& schema = steps_[i].op->schema();
      const std::vector<ValueId> writes = steps_[i].Writes();
      const auto plain = [&](ValueId id) {
        const Value& value = graph_.values[id];
        return value.storage == id && value.meta.has_tensor() && !changing_.contains(value.name);
      };
      steps[i] = !schema.random && !schema.side_effect && steps_[i].op->desc().sub_block() < 0 &&
                 std::ranges::all_of(
                     steps_[i].Reads(), [&](ValueId id) { return constant[id]; }) &&
                 std::ranges::all_of(writes, plain);
      for (ValueId id : steps[i] ? writes : std::vector<ValueId>()) {
        constant[id] = true;
        last_read_[id] = kForever;
      }
    }
    return steps;
  }

  void AddBranches(const std::vector<bool>& constant) {
    FindBranches(steps_, constant);
    for (Step& step : steps_) {
      if (step.fork.first > 0) step.fork.twin = {graph_.AddValue("")};
    }
    last_read_.resize(graph_.values.size());
  }

  // A buffer passes to the next value once its last reader has run. The most recently freed comes
  // first, since it is the most likely to be in cache.
  void AssignBuffers() {
    std::vector<int> free[2];           // on the device and on the host
    std::multimap<int, ValueId> taken;  // by last reader
    int count = 0;
    const auto pool = [&](ValueId id) -> std::vector<int>& {
      return free[graph_.tensor(id).place().on_host() ? 1 : 0];
    };
    size_t branching = 0;  // steps to go, during which no buffer passes on
    for (int i = 0; i < std::ssize(steps_); ++i) {
      const OperatorBase* op = steps_[i].op.get();
      const bool allocates = dynamic_cast<const OperatorWithKernel*>(op) != nullptr ||
                             dynamic_cast<const Transform*>(op) != nullptr;
      for (ValueId id : allocates ? steps_[i].Writes() : std::vector<ValueId>()) {
        const Value& value = graph_.values[id];
        if (value.storage != id || !value.meta.Is<Tensor>() || last_read_[id] == kForever) continue;
        if (pool(id).empty()) pool(id).push_back(count++);
        plan_->slots_[id].buffer = pool(id).back();
        pool(id).pop_back();
        taken.emplace(last_read_[id], id);
      }
      branching += steps_[i].fork.first + steps_[i].fork.second;
      if (branching > 0) --branching;
      if (branching > 0) continue;
      for (; !taken.empty() && taken.begin()->first <= i; taken.erase(taken.begin())) {
        const ValueId id = taken.begin()->second;
        pool(id).push_back(plan_->slots_[id].buffer);
      }
    }
  }

  Slot Bind(ValueId id) {
    id = graph_.values[id].storage;
    const Value& value = graph_.values[id];
    Plan::SlotInfo& slot = plan_->slots_[id];
    if (slot.kind != Plan::SlotInfo::kUnused) return {id};
    slot.kind = value.source == Value::kComputed            ? Plan::SlotInfo::kOwned
                : value.source == Value::kInput             ? Plan::SlotInfo::kInput
                : std::ranges::count(graph_.stores, id) > 0 ? Plan::SlotInfo::kWritten
                                                            : Plan::SlotInfo::kRead;
    slot.name = value.name;
    slot.prototype = value.meta;
    return {id};
  }

  Graph graph_;
  const PlanOptions& options_;
  const Target& target_;
  std::shared_ptr<Plan> plan_ = std::make_shared<Plan>();
  std::vector<Step> steps_;
  std::set<std::string> changing_;  // the persistable variables that a run writes
  std::vector<int> last_read_;      // the step, for each value
};

std::shared_ptr<const Plan> Plan::Compile(const Program& program, const BlockRequest& request,
                                          const PlanOptions& options, Purpose purpose) {
  return Planner(program, request.block, options, MakeTarget(options, purpose)).Run(request);
}

}  // namespace oarlock
