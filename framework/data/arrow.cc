#include "framework/data/arrow.h"

#include <absl/cleanup/cleanup.h>

#include <charconv>
#include <cstring>
#include <span>

#include "framework/base/error.h"

// The layouts that Arrow's C data interface fixes.
struct ArrowSchema {
  const char *format, *name, *metadata;
  int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

namespace oarlock {
namespace {

using enum ArrowColumn::Kind;

struct Format {
  std::string_view name;
  ArrowColumn::Kind kind;
  int width;
};

constexpr Format kFormats[] = {{"n", kNull, 0},      {"b", kBool, 0},     {"c", kSigned, 1},
                               {"s", kSigned, 2},    {"i", kSigned, 4},   {"l", kSigned, 8},
                               {"C", kUnsigned, 1},  {"S", kUnsigned, 2}, {"I", kUnsigned, 4},
                               {"L", kUnsigned, 8},  {"e", kFloat, 2},    {"f", kFloat, 4},
                               {"g", kFloat, 8},     {"u", kText, 4},     {"z", kText, 4},
                               {"U", kText, 8},      {"Z", kText, 8},     {"vu", kTextView, 0},
                               {"vz", kTextView, 0}, {"+l", kList, 4},    {"+L", kList, 8}};

ArrowColumn ViewOf(const ArrowSchema& schema, const ArrowArray& array) {
  ArrowColumn column{.name = schema.name != nullptr ? schema.name : "",
                     .first = array.offset,
                     .format = schema.format};
  const std::string& format = column.format;
  if (const auto* known = std::ranges::find(kFormats, format, &Format::name);
      known != std::end(kFormats)) {
    column.kind = known->kind;
    column.width = known->width;
  } else if (format.starts_with("+w:")) {
    column.kind = kFixedList;
    std::from_chars(format.data() + 3, format.data() + format.size(), column.width);
  }
  if (column.kind == kOther || column.kind == kNull) return column;
  const std::span buffers(array.buffers, array.n_buffers);
  if (array.null_count != 0) column.valid = buffers[0];
  if (buffers.size() > 1) column.data = buffers[1];
  if (buffers.size() > 2) column.texts.assign(buffers.begin() + 2, buffers.end());
  if (column.is_list()) column.child = {ViewOf(*schema.children[0], *array.children[0])};
  if (schema.dictionary != nullptr) column.child = {ViewOf(*schema.dictionary, *array.dictionary)};
  return column;
}

}  // namespace

std::vector<ArrowBatch> ReadArrowStream(ArrowArrayStream& stream) {
  Require(stream.release != nullptr, "the Arrow stream was read already");
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* message = stream.get_last_error(&stream);
    Fail("the Arrow stream failed: ", message != nullptr ? message : strerror(status));
  };
  ArrowSchema schema{};
  check(stream.get_schema(&stream, &schema));
  const absl::Cleanup release = [&] { schema.release(&schema); };
  Require(std::string_view(schema.format) == "+s", "it is one column, not a table");
  std::vector<ArrowBatch> batches;
  while (true) {
    const std::shared_ptr<ArrowArray> array(new ArrowArray{}, [](ArrowArray* held) {
      if (held->release != nullptr) held->release(held);
      delete held;
    });
    check(stream.get_next(&stream, array.get()));
    if (array->release == nullptr) return batches;
    ArrowBatch& batch = batches.emplace_back(ArrowBatch{.rows = array->length, .owner = array});
    for (int64_t i = 0; i < schema.n_children; ++i) {
      batch.columns.push_back(ViewOf(*schema.children[i], *array->children[i]));
      batch.columns.back().first += array->offset;
    }
  }
}

}  // namespace oarlock
