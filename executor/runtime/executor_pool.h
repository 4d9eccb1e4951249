// Runs one program for one list of results, from any number of threads. It owns a plan for each
// kind of feed that it has met, and an executor for each thread that has run at the same time.
//
// Runs overlap, so the caller must keep them apart if the program writes to the scope.
#pragma once

#include <mutex>
#include <optional>

#include "executor/runtime/executor.h"

namespace oarlock {

class ExecutorPool {
 public:
  // `frames` is held while a frame is made, which may move parameters to a device, so all pools
  // over one scope share it. It outlives the pool, as the program and the scope do.
  ExecutorPool(const Program& program, Scope& scope, std::mutex& frames, const RunOptions& options,
               Purpose purpose, Names fetch);

  const Names& fetch() const { return fetch_; }
  Purpose purpose() const { return purpose_; }

  // The results are on the host, and the caller's own. `version` must change whenever a value in
  // the scope has. `step` decides what random ops draw; without it, each executor counts its runs.
  NamedVariables Run(const NamedVariables& feeds, uint64_t version = 0,
                     std::optional<uint64_t> step = {});

 private:
  struct Compiled {
    BlockRequest request;
    std::shared_ptr<const Plan> plan;
  };

  std::shared_ptr<const Plan> PlanFor(const NamedVariables& feeds);

  const Program& program_;
  Scope& scope_;
  RunOptions options_;
  Purpose purpose_;
  Names fetch_;
  std::mutex& frames_;  // also over the rest
  uint64_t version_ = 0;
  std::vector<Compiled> plans_;
  std::vector<std::unique_ptr<Executor>> idle_;
};

}  // namespace oarlock
