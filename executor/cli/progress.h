#pragma once

#include <string>

#include "executor/cli/command.h"

namespace oarlock::cli {

// A progress bar for one pass, on stderr. A terminal sees it move; a log gets a line now and then.
class Progress {
 public:
  explicit Progress(std::string title);
  // Ends the line, so that an error starts on its own.
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void Update(const BatchReader& reader);
  // Prints the pass's row account.
  void Finish(const RowAccount& rows);

 private:
  void Draw(double share, int64_t rows, const std::string& ending);

  std::string title_;
  bool terminal_;
  bool line_open_ = false;
  Stopwatch stopwatch_;
  double drawn_at_ = 0;
};

}  // namespace oarlock::cli
