#pragma once

#include <cstdint>
#include <span>

namespace oarlock {

// The fewest insertions, deletions and replacements that turn one list into the other. On the host.
int64_t CountEdits(std::span<const int64_t> from, std::span<const int64_t> to);

}  // namespace oarlock
