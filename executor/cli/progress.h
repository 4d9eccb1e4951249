#pragma once

#include <string>
#include <vector>

#include "executor/cli/command.h"

namespace oarlock::cli {

// A progress bar for one pass, on stderr. A terminal sees it move; a log gets a line now and then.
class Progress {
 public:
  Progress(std::string title, const std::vector<std::string>& files);
  // Ends the line, so that an error starts on its own.
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void Update(const FeedReader& reader);
  // Prints the pass's row account.
  void Finish(const RowAccount& rows);

 private:
  void Draw(double share, int64_t rows, const std::string& ending);

  std::string title_;
  double total_bytes_ = 0;
  bool terminal_;
  bool line_open_ = false;
  Stopwatch stopwatch_;
  double drawn_at_ = 0;
};

}  // namespace oarlock::cli
