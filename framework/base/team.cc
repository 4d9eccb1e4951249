#include "framework/base/team.h"

#include <hwy/cache_control.h>
#include <omp.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <optional>
#include <thread>

#include "framework/base/parallel.h"

namespace oarlock {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Waits for `done` without sleeping. False if that takes long.
template <class Done>
bool Spin(bool crowded, const Done& done) {
  for (int i = 0; i < (crowded ? 1 : 1000); ++i) {
    if (done()) return true;
    hwy::Pause();
  }
  for (const Clock::time_point end = Clock::now() + 300us; Clock::now() < end;
       std::this_thread::yield()) {
    if (done()) return true;
  }
  return false;
}

bool Crowded() {
  static const int kCores = AllowedCores();
  return Threads() > kCores;
}

class alignas(128) Member {
 public:
  Member(int index, bool crowded)
      : index_(index), crowded_(crowded), thread_([this] { Serve(); }) {}
  ~Member() {
    // A forked process has none of its parent's threads.
    if (getpid() != process_) {
      thread_.detach();
      return;
    }
    state_ = kEnded;
    state_.notify_one();
    thread_.join();
  }

  void Post(FunctionRef<void(int)> work, const void* stack) {
    work_.emplace(work);
    stack_ = static_cast<const char*>(stack);
    if (state_.exchange(kPosted) == kAsleep) state_.notify_one();
  }

  // True if the member had not started, and now will not.
  bool TakeBack() {
    return state_.load(std::memory_order_relaxed) == kPosted && Change(kPosted, kIdle);
  }

  void Await() {
    if (!Spin(crowded_, [&] { return state_ != kRunning; }) && Change(kRunning, kAwaited))
      state_.wait(kAwaited);
  }

 private:
  enum State : int {
    kIdle,
    kAsleep,
    kPosted,
    kRunning,
    kAwaited,
    kEnded
  };  // NOLINT(performance-enum-size): a futex

  bool Change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void Serve() {
    omp_set_num_threads(1);
    for (const bool crowded = crowded_; state_ != kEnded;) {
      if (!Spin(crowded, [&] { return state_ != kIdle; }) && Change(kIdle, kAsleep))
        state_.wait(kAsleep);
      if (!Change(kPosted, kRunning)) continue;
      // The work is a chain of closures on the caller's stack. This fetches all its links at once.
      for (int at = 0; at < 1024; at += 64) __builtin_prefetch(stack_ + at);
      work_.value()(index_);
      if (state_.exchange(kIdle) == kAwaited) state_.notify_one();
    }
  }

  std::atomic<State> state_ = kIdle;
  std::optional<FunctionRef<void(int)>> work_;
  const char* stack_ = nullptr;
  int index_;
  bool crowded_;  // there are more threads than cores
  pid_t process_ = getpid();
  std::thread thread_;
};

thread_local std::optional<Clock::time_point> last_openmp_work;

}  // namespace

// With more threads than cores, libgomp's sleep at once.
void NoteOpenMpWork() {
  if (!Crowded()) last_openmp_work = Clock::now();
}

void RunOnTeam(int size, FunctionRef<void(int)> work) {
  if (last_openmp_work && Clock::now() - *last_openmp_work < 200ms) {
    // The team always has its full size: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel
    for (int i = omp_get_thread_num(); i < size; i += omp_get_num_threads()) work(i);
    return;
  }
  last_openmp_work.reset();
  thread_local std::deque<Member> members;
  while (std::ssize(members) + 1 < size) members.emplace_back(members.size() + 1, Crowded());
  const ThreadBudget alone(1);
  for (int i = 1; i < size; ++i) members[i - 1].Post(work, __builtin_frame_address(0));
  work(0);
  for (int i = 1; i < size; ++i) {
    if (members[i - 1].TakeBack()) work(i);
  }
  for (int i = 1; i < size; ++i) members[i - 1].Await();
}

}  // namespace oarlock
