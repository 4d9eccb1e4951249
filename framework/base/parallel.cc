#include "framework/base/parallel.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <fstream>
#include <limits>
#include <mutex>

#include "framework/base/team.h"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace oarlock {
namespace {

#ifdef __SSE__
constexpr unsigned kFlushOn = _MM_FLUSH_ZERO_ON;
unsigned FlushMode() { return _MM_GET_FLUSH_ZERO_MODE(); }
void SetFlushMode(unsigned mode) { _MM_SET_FLUSH_ZERO_MODE(mode); }
#else
constexpr unsigned kFlushOn = 1;
unsigned FlushMode() { return 0; }
void SetFlushMode(unsigned) {}
#endif

// Keeps the exception of the lowest task, so that which error is seen does not depend on timing.
class FirstError {
 public:
  void Run(int64_t task, FunctionRef<void()> body) {
    try {
      body();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (task < task_) {
        task_ = task;
        error_ = std::current_exception();
      }
    }
  }
  void Rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  int64_t task_ = std::numeric_limits<int64_t>::max();
  std::exception_ptr error_;
  std::mutex mutex_;
};

}  // namespace

int AllowedCores() {
  int64_t cores = omp_get_num_procs();
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::clamp<int64_t>((quota + period - 1) / period, 1, cores);
  }
  return static_cast<int>(cores);
}

int Threads() { return omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }

ThreadBudget::ThreadBudget(int threads) : before_(omp_get_max_threads()) {
  omp_set_num_threads(threads);
}
ThreadBudget::~ThreadBudget() { omp_set_num_threads(before_); }

FlushSubnormals::FlushSubnormals() : before_(FlushMode()) { SetFlushMode(kFlushOn); }
FlushSubnormals::~FlushSubnormals() { SetFlushMode(before_); }

void ParallelTasks(int64_t count, FunctionRef<void(int64_t)> task) {
  if (count <= 1 || Threads() == 1) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  FirstError error;
  std::atomic<int64_t> taken = 0;
  const auto team = static_cast<int>(std::min<int64_t>(count, Threads()));
  RunOnTeam(team, [&, flush = FlushMode()](int thread) {
    if (FlushMode() != flush) SetFlushMode(flush);
    for (int64_t i = thread; i<count; i = count> team ? team + taken++ : count)
      error.Run(i, [&] { task(i); });
  });
  error.Rethrow();
}

void ParallelRanges(int64_t count, int64_t parts, FunctionRef<void(int64_t, int64_t)> body) {
  parts = std::min<int64_t>(parts, Threads());
  const auto bound = [&](int64_t part) {
    return count / parts * part + std::min(part, count % parts);
  };
  ParallelTasks(parts, [&](int64_t part) { body(bound(part), bound(part + 1)); });
}

}  // namespace oarlock
