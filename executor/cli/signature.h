// What a model takes and gives, in words for someone who has only its files.
#pragma once

#include "executor/runtime/executor.h"

namespace oarlock::cli {

// A line for each input and output, with its declared type.
std::string Signature(const Program& program);

// Lists the inputs that `feeds` lacks, or holds with another rank or number of LoD levels, and says
// how to give them. Empty if there are none; else it begins with a line break.
std::string FeedAdvice(const Program& program, const NamedVariables& feeds);

}  // namespace oarlock::cli
