// Times each step of one worker. On a device it waits for each, so that the time is the step's own.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "framework/base/files.h"
#include "framework/op/frame.h"

namespace oarlock {

class Profiler final : public StepObserver {
 public:
  // The trace holds this many steps; the summary counts them all.
  static constexpr size_t kMostEvents = 1'000'000;

  void Before(const Step& step, Frame& frame) override;
  void After(const Step& step, Frame& frame) override;

  // Time by op type, without that of the steps inside an op, and the time spent waiting for data.
  std::string Summary() const;
  // For chrome://tracing and Perfetto.
  void WriteTrace(const Path& path) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Kind {
    std::string title, kernel, ops;
    int64_t calls = 0;
    double seconds = 0;
  };
  struct Event {
    const Kind* kind;
    double start, seconds;
  };
  struct Open {
    const Step* step;
    double start;
    double inside = 0;
  };

  double Now(Frame& frame) const;

  Clock::time_point origin_ = Clock::now();
  std::map<std::string, Kind> kinds_;
  std::vector<Event> events_;
  std::vector<Open> open_;
};

}  // namespace oarlock
