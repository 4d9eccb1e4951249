// `convert --data`: data files to the binary dataset, or to MultiSlot text.
#pragma once

#include "executor/cli/command.h"

namespace oarlock::cli {

void ConvertData(Invocation& invocation);

}  // namespace oarlock::cli
