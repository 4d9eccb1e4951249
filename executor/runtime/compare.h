// Whether two results agree, and where they first do not.
#pragma once

#include "framework/tensor/variable.h"

namespace oarlock {

// A float agrees if it is within absolute + relative * |expected|. NaN agrees with NaN, and
// integers must be equal.
struct Tolerance {
  double relative = 1e-4;
  double absolute = 1e-5;
};

// Empty if they agree. Both are on the host, in any layout. The rows of a SelectedRows are compared
// in any order, with repeats added up.
std::string DescribeDifference(const Variable& expected, const Variable& actual,
                               const Tolerance& tolerance);

}  // namespace oarlock
