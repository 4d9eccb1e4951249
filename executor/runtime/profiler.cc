#include "executor/runtime/profiler.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "executor/plan/plan.h"

namespace oarlock {

double Profiler::Now(Frame& frame) const {
  if (Device* device = frame.worker().device.device()) device->Wait();
  return std::chrono::duration<double>(Clock::now() - origin_).count();
}

void Profiler::Before(const Step& step, Frame& frame) {
  // A step of block 0 is inside nothing; any still open ended in an exception.
  if (!step.members.empty() && step.members[0].block == 0) open_.clear();
  open_.push_back({&step, Now(frame)});
}

void Profiler::After(const Step& step, Frame& frame) {
  constexpr size_t kNamed = 4;
  const Open open = open_.back();
  const double seconds = Now(frame) - open.start;
  open_.pop_back();
  if (!open_.empty()) open_.back().inside += seconds;
  const std::string ops =
      Join(std::span(step.members).first(std::min(kNamed, step.members.size())));
  Kind& kind =
      kinds_.try_emplace(step.Title() + ops, step.Title(), step.KernelName(), ops).first->second;
  ++kind.calls;
  kind.seconds += seconds - open.inside;
  if (events_.size() < kMostEvents) events_.push_back({&kind, open.start, seconds});
}

std::string Profiler::Summary() const {
  std::vector<Kind> rows;
  double total = 0;
  double waiting = 0;
  for (const auto& [key, kind] : kinds_) {
    auto row = std::ranges::find_if(
        rows, [&](const Kind& r) { return r.title == kind.title && r.kernel == kind.kernel; });
    if (row == rows.end()) row = rows.insert(row, {kind.title, kind.kernel});
    row->calls += kind.calls;
    row->seconds += kind.seconds;
    total += kind.seconds;
    if (kind.title == "read") waiting += kind.seconds;
  }
  std::ranges::sort(rows, std::greater(), &Kind::seconds);
  std::string text = absl::StrFormat("%-32s %-7s %9s %11s %10s %6s\n", "op", "kernel", "calls",
                                     "total ms", "us a call", "share");
  for (const Kind& row : rows) {
    text +=
        absl::StrFormat("%-32s %-7s %9d %11.2f %10.2f %5.1f%%\n", row.title, row.kernel, row.calls,
                        1e3 * row.seconds, 1e6 * row.seconds / static_cast<double>(row.calls),
                        100 * row.seconds / total);
  }
  return text +
         absl::StrFormat("waiting for data: %.2f ms of %.2f ms\n", 1e3 * waiting, 1e3 * total);
}

void Profiler::WriteTrace(const Path& path) const {
  WriteFileAtomically(path, [&](File& file) {
    file.Write("{\"traceEvents\": [");
    for (const Event& event : events_) {
      const nlohmann::json entry = {{"name", event.kind->title},
                                    {"cat", event.kind->kernel},
                                    {"ph", "X"},
                                    {"ts", 1e6 * event.start},
                                    {"dur", 1e6 * event.seconds},
                                    {"pid", 0},
                                    {"tid", 0},
                                    {"args", {{"ops", event.kind->ops}}}};
      file.Write(&event == events_.data() ? "\n" : ",\n");
      file.Write(entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    }
    file.Write("\n]}\n");
  });
}

}  // namespace oarlock
