// The steps through which ranks exchange values. They work on the host.
#pragma once

#include "executor/passes/graph.h"

namespace oarlock {

inline constexpr char kStartSum[] = "start_sum";

// Out has the rows of X on all ranks, in their order; Range says where this rank's are. Throws
// NotFinite on every rank if they hold a NaN.
const OpInfo* GatherRanksOp();
// Out is the rows of X in Range, with the LoD of Like.
const OpInfo* OwnRowsOp();
// Out will be the sum of X over the ranks. Of a SelectedRows, that is the rows of all.
const OpInfo* StartSumOp();
// Out is X, which was started with Ticket and is now whole.
const OpInfo* FinishSumOp();

}  // namespace oarlock
