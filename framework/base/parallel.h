// The thread budget. Kernels and parsers all run on one team (team.h), so they never compete
// for cores. How work is cut depends only on its size and the thread count, never on timing.
#pragma once

#include <cstdint>

#include "framework/base/function_ref.h"

namespace oarlock {

// The cores that this process may run on, within its cgroup's quota.
int AllowedCores();

// The threads that work started here may use: 1 inside parallel work.
int Threads();

// Sets Threads() for the calling thread while it lives.
class ThreadBudget {
 public:
  explicit ThreadBudget(int threads);
  ~ThreadBudget();
  ThreadBudget(const ThreadBudget&) = delete;
  ThreadBudget& operator=(const ThreadBudget&) = delete;

 private:
  int before_;
};

// While it lives, subnormal results become zero in this thread and in work that it starts. Decaying
// optimizer state passes through subnormals, which many processors handle a hundred times slower.
class FlushSubnormals {
 public:
  FlushSubnormals();
  ~FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  unsigned before_;
};

// Runs task(0) to task(count - 1), each on whichever thread is free. If tasks throw, the exception
// of the lowest one is rethrown.
void ParallelTasks(int64_t count, FunctionRef<void(int64_t)> task);

// Roughly the number of simple element operations that pay for waking a thread.
inline constexpr int64_t kParallelWork = 32768;

void ParallelRanges(int64_t count, int64_t parts, FunctionRef<void(int64_t, int64_t)> body);

// Calls body(begin, end) on ranges that cover [0, count). `cost` is the work in one item, in simple
// element operations. Thread t always gets range t, so consecutive loops find their rows in cache.
template <class Body>
inline void ParallelFor(int64_t count, int64_t cost, const Body& body) {
  const double parts = static_cast<double>(count) * static_cast<double>(cost) / kParallelWork;
  if (parts >= 2 && count > 1) {
    ParallelRanges(count, parts < static_cast<double>(count) ? static_cast<int64_t>(parts) : count,
                   body);
  } else if (count > 0) {
    body(0, count);
  }
}

}  // namespace oarlock
