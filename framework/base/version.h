#pragma once

namespace oarlock {

// CMake reads the project's version from this line. Plug-ins load only into the version they were
// built for. It is not inline, since each library must keep its own.
constexpr char kVersion[] = "0.1.0";

}  // namespace oarlock
