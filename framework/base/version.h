#pragma once

namespace oarlock {

// CMake reads the project's version from this line. Plug-ins load only into the version they were
// built for.
inline constexpr char kVersion[] = "0.1.0";

}  // namespace oarlock
