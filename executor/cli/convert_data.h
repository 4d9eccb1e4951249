// `convert --data`: data files to the binary dataset, or to MultiSlot text.
#pragma once

#include "executor/cli/command.h"

namespace oarlock::cli {

// Without `output`.
inline const std::string kConvertDataFlags =
    Cat(kDataFlags, "to_text output_desc threads seed report ");

void ConvertData(Invocation& invocation);

}  // namespace oarlock::cli
