// The texts of --help, and suggestions for words that were mistyped.
#pragma once

#include "executor/cli/command.h"

namespace oarlock::cli {

std::string Overview(const std::vector<Command>& commands);
std::string Help(const Command& command);

// "; did you mean PREFIX NAME?" for the known name nearest to `word`. Empty if none is near.
std::string Suggestion(std::string_view word, const Names& known, std::string_view prefix = "");

}  // namespace oarlock::cli
