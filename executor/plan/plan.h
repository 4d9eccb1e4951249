// A block, checked and bound: a flat list of steps over the slots of a frame. A plan is immutable
// and may be shared by threads; it keeps no reference to its program.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "executor/passes/graph.h"
#include "framework/tensor/scope.h"

namespace oarlock {

struct PlanOptions {
  std::string device = "cpu";  // as for --device
  bool passes = true;          // constant folding and fusions
  std::set<std::string> disabled_fusions;
  std::set<Library> disabled_libraries;
  std::map<std::string, Library> forced_kernels;  // by op type
};

// What a run does to the persistable variables.
enum class Purpose : uint8_t {
  kPredict,   // nothing, and nothing else changes them either: values made from them are kept
  kEvaluate,  // nothing
  kScore,     // it runs what the results need, and stores what that writes; no one else does
  kRun,       // it runs every op that writes one
  kTrain,     // likewise, but only if the loss and the gradients are finite
};

struct Step : Node {
  // The lengths of two branches that start with this step (branches.h).
  struct Fork {
    size_t first = 0;
    size_t second = 0;
    Slot twin;  // holds the second's frame
  };

  // "cudnn", "cuda", "onednn", "cpu", or "none" for an op without kernels.
  std::string KernelName() const;
  // The op's type and, for a transform, what it changes.
  std::string Title() const;

  Library library = Library::kCpu;
  Names refusals;                // why other kernels lost
  std::vector<Use> must_be_set;  // inputs that control flow may have left without a value
  Fork fork;
};

class Plan final : public Block {
 public:
  // Inputs are on the host, unless their prototypes say otherwise. Needs no device and no data.
  static std::shared_ptr<const Plan> Compile(const Program& program, const BlockRequest& request,
                                             const PlanOptions& options, Purpose purpose);

  // Finds the persistable variables, and moves them to the places where the plan wants them. Fails
  // with all those that have no value.
  std::unique_ptr<Frame> NewFrame(Worker& worker, Scope& scope) const;
  std::unique_ptr<Frame> NewFrame(Worker& worker) const override;
  // Moves any that were replaced since.
  void PlaceParameters(Frame& frame) const;
  void Run(Frame& frame) const override { RunSteps(steps_, frame); }

  const std::vector<Slot>& inputs() const override { return inputs_; }
  const std::vector<Slot>& results() const override { return results_; }
  const Variable& Prototype(Slot slot) const override { return slots_[slot.index].prototype; }
  const std::string& Name(Slot slot) const { return slots_[slot.index].name; }
  // The persistable variables that it reads.
  Names Parameters() const;

  Purpose purpose() const { return purpose_; }

  // These run once, when a frame is made.
  const std::vector<Step>& constant_steps() const { return constant_steps_; }
  const std::vector<Step>& steps() const { return steps_; }

 private:
  friend class Planner;

  struct SlotInfo {
    enum Kind : uint8_t {
      kUnused,
      kOwned,
      kInput,
      kRead,
      kWritten
    };  // the last two are in the scope
    Kind kind = kUnused;
    std::string name;
    Variable prototype;
    int buffer = -1;  // shared with values that are never alive at the same time
  };

  static void RunSteps(const std::vector<Step>& steps, Frame& frame);

  Purpose purpose_ = Purpose::kRun;
  std::vector<Step> constant_steps_;
  std::vector<Step> steps_;
  std::vector<SlotInfo> slots_;
  std::vector<Slot> inputs_;
  std::vector<Slot> results_;
};

}  // namespace oarlock
