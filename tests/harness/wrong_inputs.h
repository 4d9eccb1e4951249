// Spoils a program of one op in every simple way: ranks, dims, LoD, types, indices, attributes and
// missing slots. Each variant must run or be refused; none may crash, hang or write out of bounds.
#pragma once

#include "tests/harness/program_checks.h"

namespace oarlock::harness {

// Returns the number of variants. They run in a child process, so that a crash names its variant.
int64_t ExpectNoCrashOnWrongInputs(const Trial& trial);

}  // namespace oarlock::harness
