// Tables become chunks of the record store, a column at a time.
#pragma once

#include "framework/data/arrow.h"
#include "framework/data/chunk_stream.h"

namespace oarlock {

// Adds the batches, which follow `rows_before` rows in file `file` of the spec, to `rows`. A used
// slot takes the columns that are its sources, or else the one of its own name. Lists are
// flattened, and a null or an empty text is missing. A row's place is its number in the file,
// from 1.
void AddArrowRows(const DataSpec& spec, size_t file, int64_t rows_before,
                  std::span<const ArrowBatch> batches, GivenRows& rows);

}  // namespace oarlock
