// MultiSlot text: a row a line, and for each slot in turn a count followed by that many values.
// Spaces and tabs separate tokens; LF, CRLF or CR ends a line; blank lines are skipped.
#pragma once

#include <cstdint>

#include "framework/data/feed_desc.h"
#include "framework/data/records.h"
#include "framework/data/text_source.h"

namespace oarlock {

// Fills `chunk`, reusing its memory. A row with any fault adds nothing but an entry in bad_rows.
// Parsing stops once there are more than `max_bad_rows` of those.
void ParseMultiSlot(const FeedDesc& desc, const TextPiece& piece, int64_t max_bad_rows, RecordChunk& chunk);

}  // namespace oarlock
