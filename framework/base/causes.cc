#include "framework/base/causes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <utf8_validity.h>

namespace oarlock {

std::string CauseOf(const std::exception& error) {
  // A container throws length_error for a size that no memory could hold.
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
      dynamic_cast<const std::length_error*>(&error) != nullptr) {
    return "out of memory";
  }
  const auto* fault = dynamic_cast<const std::filesystem::filesystem_error*>(&error);
  if (fault == nullptr) return error.what();
  return Cat("cannot use ", Quoted(fault->path1().string()), ": ", fault->code().message());
}

std::string Printable(std::string_view text) {
  std::string shown;
  size_t valid_end = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (at >= valid_end) valid_end = at + utf8_range::SpanStructurallyValid(text.substr(at));
    const auto byte = static_cast<unsigned char>(text[at]);
    if (at == valid_end || absl::ascii_iscntrl(byte)) {
      absl::StrAppendFormat(&shown, "\\x%02x", byte);
    } else {
      shown += text[at];
    }
  }
  return shown;
}

}  // namespace oarlock
