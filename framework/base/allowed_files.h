// The files that a program's ops may name. A program is data, so there are none until the user
// names a folder. The folders hold for the whole process, and any thread may call these.
#pragma once

#include <string>
#include <vector>

#include "framework/base/files.h"

namespace oarlock {

// Replaces the folders. They need not exist yet.
void AllowFiles(const std::vector<Path>& folders);

// The file that an op means by `path`, which is relative to the current folder as in Paddle. Fails
// unless, with its links followed, it lies in an allowed folder, is not hidden there, and is a
// regular file or nothing yet.
Path AllowedFile(const std::string& path);

}  // namespace oarlock
