// Paddle's ops for tables on a parameter server, as look-ups in a table of the program's own.
#pragma once

#include "executor/runtime/hashed_tables.h"

namespace oarlock {

// Replaces the pull ops by look-ups. With a `startup` program, the push ops become their gradients
// and an optimizer; without one they go. Returns the tables, which are then to be hashed, each with
// the number of its leading columns that count shows and clicks.
std::map<std::string, int64_t> ReplaceServerOps(Program& program, Program* startup,
                                                const TableOptions& options);

}  // namespace oarlock
