// Files that users bring in place of a program or its parameters, told by their first bytes.
#pragma once

#include <string_view>

namespace oarlock {

// Every parameter file opens with a version of 0.
inline bool HoldsParameters(std::string_view start) {
  return start.starts_with(std::string_view("\0\0\0\0", 4));
}

// Whether it opens as a JSON object does.
bool HoldsJson(std::string_view start);

// Fails, with what it is and what to do, on a pickle, an archive, another framework's model or a
// stand-in that a download left.
void RefuseForeignFile(std::string_view start);

}  // namespace oarlock
