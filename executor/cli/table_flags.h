// The flags of hashed tables.
#pragma once

#include "executor/cli/command.h"
#include "executor/runtime/hashed_tables.h"

namespace oarlock::cli {

inline constexpr FlagGroup kTableFlags = {
    "Hashed tables",
    "hashed_table admit_after table_memory table_half_life table_optimizer table_learning_rate"};

TableOptions TableOptionsFromFlags();

}  // namespace oarlock::cli
