#pragma once

namespace oarlock {

// Whether this processor multiplies bfloat16 numbers itself. Without that, float32 is faster.
bool HasBFloat16();

}  // namespace oarlock
