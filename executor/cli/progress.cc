#include "executor/cli/progress.h"

#include <absl/strings/str_format.h>
#include <unistd.h>

#include <iostream>

namespace oarlock::cli {

Progress::Progress(std::string title)
    : title_(std::move(title)), terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (line_open_) std::cerr << '\n';
}

void Progress::Draw(double share, int64_t rows, const std::string& ending) {
  constexpr int kWidth = 20;
  if (ThisRank() != 0) return;
  drawn_at_ = stopwatch_.seconds();
  line_open_ = !ending.ends_with('\n');
  std::cerr << absl::StrFormat("%s%s [%-*s] %3.0f%% %.0f rows/s%s", terminal_ ? "\r\033[K" : "",
                               title_, kWidth,
                               std::string(static_cast<size_t>(share * kWidth), '#'), 100 * share,
                               static_cast<double>(rows) / drawn_at_, ending);
}

void Progress::Update(const BatchReader& reader) {
  if (stopwatch_.seconds() < drawn_at_ + (terminal_ ? 0.1 : 10)) return;
  Draw(std::clamp(reader.progress(), 0.0, 1.0), reader.account().used, terminal_ ? "" : "\n");
}

void Progress::Finish(const RowAccount& rows) { Draw(1, rows.used, Cat("; ", rows, '\n')); }

}  // namespace oarlock::cli
