// Variables as tab-separated text: a line for each row of a batch, with a cell for each variable.
#pragma once

#include "framework/data/batch_reader.h"
#include "framework/tensor/npz.h"

namespace oarlock {

// `lead` gives a line's first cells. Each variable must have a row or a sequence for each of the
// `rows`, which is kUnknown if the first variable decides.
void WriteRows(File& file, const Names& names, const NamedVariables& values, int64_t rows,
               FunctionRef<std::string(int64_t)> lead);

// Lines are led by the row's instance id, or else its place, and then by any content.
void DumpFields(File& file, const FeedDesc& desc, const Batch& batch, const Names& names,
                const NamedVariables& values);

// Text as it is, unless it begins with a quote or holds a tab or a line break. Then it is quoted as
// in CSV, with line breaks as \r and \n so that a row stays one line.
std::string AsCell(const std::string& text);

}  // namespace oarlock
