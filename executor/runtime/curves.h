// Scalars over steps, in an event file that TensorBoard reads.
#pragma once

#include "framework/base/files.h"

namespace oarlock {

class Curves {
 public:
  // Starts a new file in `folder`. What older files there have after `step` is marked as outdated.
  Curves(const Path& folder, int64_t step);

  void Add(const std::string& title, int64_t step, double value);
  void Flush();

 private:
  void AddEvent(int64_t step, int field, const std::string& content);

  Path path_;
  File file_;
};

}  // namespace oarlock
