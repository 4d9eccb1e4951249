// Optimizer rules on vectors. Each function covers [begin, end) on the calling thread.
#pragma once

#include "kernels/optimizer/update_bodies.h"

namespace oarlock {

// Elements of a dense gradient.
void UpdateRangeOnLanes(const Update<float>& update, const float* grad, int64_t begin, int64_t end);
// Groups of a sparse one.
void UpdateGroupsOnLanes(const Update<float>& update, const GradientRows<float>& grad,
                         int64_t begin, int64_t end);
// Rows of the parameter, whether or not the gradient has them.
void UpdateAllRowsOnLanes(const Update<float>& update, const GradientRows<float>& grad,
                          const SortedGroups& sorted, int64_t begin, int64_t end);

}  // namespace oarlock
