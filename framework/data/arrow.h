// Tables in Arrow's memory layout, and their import through Arrow's C stream interface. Nothing is
// copied, and no Arrow library is needed.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

struct ArrowArrayStream;

namespace oarlock {

// A view of one array. Item i lies at position `first + i` of its buffers.
struct ArrowColumn {
  enum Kind : uint8_t {
    kNull,
    kBool,
    kSigned,
    kUnsigned,
    kFloat,
    kText,  // `data` holds offsets into texts[0]
    kTextView,
    kList,  // `data` holds offsets into the child
    kFixedList,
    kOther
  };

  bool IsNull(int64_t index) const {
    return kind == kNull || (valid != nullptr && !Bit(valid, index));
  }
  bool Bit(const void* bits, int64_t index) const {
    return (static_cast<const uint8_t*>(bits)[(first + index) / 8] >> ((first + index) % 8) & 1) !=
           0;
  }
  bool is_list() const { return kind == kList || kind == kFixedList; }
  // Integers with a child are positions in that dictionary.
  bool is_dictionary() const { return !is_list() && !child.empty(); }

  std::string name;
  Kind kind = kOther;
  int64_t width = 0;  // the bytes of a number or an offset, or the items of a fixed list
  int64_t first = 0;
  const void* valid = nullptr;  // null if no item is
  const void* data = nullptr;
  std::vector<const void*> texts;
  std::vector<ArrowColumn> child;  // at most one
  std::string format;              // Arrow's name for the type
};

struct ArrowBatch {
  int64_t rows = 0;
  std::vector<ArrowColumn> columns;
  std::shared_ptr<const void> owner;
};

// Reads the stream to its end. The caller still releases it.
std::vector<ArrowBatch> ReadArrowStream(ArrowArrayStream& stream);

}  // namespace oarlock
