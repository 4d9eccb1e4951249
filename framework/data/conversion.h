// Writes a data set's used slots in another form. Values are kept as they were written: the feed
// class's rule for zeros applies when the result is read.
#pragma once

#include "framework/data/dataset.h"

namespace oarlock {

enum class DataForm : uint8_t { kBinary, kMultiSlotText };

// The descriptor that reads the result.
FeedDesc ConvertedDesc(const FeedDesc& desc, DataForm form);

RowAccount ConvertDataset(const DataSpec& source, DataForm form, File& file);

}  // namespace oarlock
