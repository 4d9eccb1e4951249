#include "executor/cli/progress.h"

#include <absl/strings/str_format.h>
#include <unistd.h>

#include <iostream>

namespace oarlock::cli {

Progress::Progress(std::string title, const std::vector<std::string>& files)
    : title_(std::move(title)), terminal_(isatty(STDERR_FILENO) != 0) {
  for (const std::string& file : files) {
    if (std::filesystem::is_regular_file(file))
      total_bytes_ += static_cast<double>(std::filesystem::file_size(file));
  }
}

Progress::~Progress() {
  if (line_open_) std::cerr << '\n';
}

void Progress::Draw(double share, int64_t rows, const std::string& ending) {
  constexpr int kWidth = 20;
  drawn_at_ = stopwatch_.seconds();
  line_open_ = !ending.ends_with('\n');
  std::cerr << absl::StrFormat("%s%s [%-*s] %3.0f%% %.0f rows/s%s", terminal_ ? "\r\033[K" : "",
                               title_, kWidth,
                               std::string(static_cast<size_t>(share * kWidth), '#'), 100 * share,
                               static_cast<double>(rows) / drawn_at_, ending);
}

void Progress::Update(const FeedReader& reader) {
  if (stopwatch_.seconds() < drawn_at_ + (terminal_ ? 0.1 : 10)) return;
  // The parser is ahead of the steps.
  const RowAccount rows = reader.account();
  const double bytes = static_cast<double>(reader.bytes_read()) * static_cast<double>(rows.used) /
                       static_cast<double>(rows.read);
  Draw(total_bytes_ > 0 ? std::min(bytes / total_bytes_, 1.0) : 0, rows.used,
       terminal_ ? "" : "\n");
}

void Progress::Finish(const RowAccount& rows) { Draw(1, rows.used, Cat("; ", rows, '\n')); }

}  // namespace oarlock::cli
