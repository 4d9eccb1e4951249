// One worker: it runs plans over a scope, with its own threads, device stream and frames. One
// thread uses an executor at a time; several executors may share a scope that none of them writes.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "executor/plan/plan.h"
#include "framework/tensor/npz.h"

namespace oarlock {

struct RunOptions : PlanOptions {
  int threads = 0;  // 0 for the cores allowed
  uint64_t seed = 0;
  Precision precision = Precision::kFloat32;  // float32 where the processor has no bf16
  // Checks feeds and every op's outputs. Plans are then made without passes, which can hide a NaN.
  bool check_nan_inf = false;
  StepObserver* observer = nullptr;
};

// A request whose inputs fit each of `feeds`, which all have the same names. A dim is taken as
// fixed only where the program declares it and every feed agrees.
BlockRequest RequestFor(const Program& program, std::span<const NamedVariables> feeds,
                        const Names& fetch);
// Whether these feeds can run on a plan made for `request`.
bool Fits(const BlockRequest& request, const NamedVariables& feeds);

std::shared_ptr<const Plan> Compile(const Program& program, const BlockRequest& request,
                                    const RunOptions& options, Purpose purpose);

class Executor {
 public:
  Executor(Scope& scope, const RunOptions& options);

  // Makes the plan's frame. Run does so too, if need be.
  void Prepare(const std::shared_ptr<const Plan>& plan);
  // Says how often the plan prepared last has run before, which decides what its random ops draw.
  void set_runs(uint64_t runs) { bound_.front().runs = runs; }
  // When it returns, the device is idle. The feeds must outlive any use of the results.
  void Run(const std::shared_ptr<const Plan>& plan, const NamedVariables& feeds = {});
  // Of the last run, wherever it lies. The next run overwrites it.
  const Variable& Result(size_t index) const;
  // Copies of all of them, on the host.
  NamedVariables Fetch(const Names& names) const;

  // Compiles, runs and fetches, for a program that runs once.
  NamedVariables RunOnce(const Program& program, const NamedVariables& feeds = {},
                         const Names& fetch = {}, Purpose purpose = Purpose::kRun);

  Scope& scope() { return scope_; }
  const RunOptions& options() const { return options_; }
  bool has_device() const { return device_ != nullptr; }

 private:
  struct Bound {
    std::shared_ptr<const Plan> plan;
    std::unique_ptr<Frame> frame;
    uint64_t runs = 0;
  };

  Scope& scope_;
  RunOptions options_;
  std::shared_ptr<Device> device_;
  Worker worker_;
  std::list<Bound> bound_;  // the last one used comes first
};

}  // namespace oarlock
