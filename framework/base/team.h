// The threads behind ParallelTasks. Each calling thread has a team of its own. Handing a member its
// work moves one cache line each way, and a member that is slow to start loses it to the caller.
#pragma once

#include "framework/base/function_ref.h"

namespace oarlock {

// Calls work(0) here, and work(1) to work(size - 1) on the members. `work` must not throw.
void RunOnTeam(int size, FunctionRef<void(int)> work);

// oneDNN has just used OpenMP's threads. They spin for milliseconds afterwards, so for a while this
// thread's work goes to them, lest two teams fight for the cores.
void NoteOpenMpWork();

}  // namespace oarlock
