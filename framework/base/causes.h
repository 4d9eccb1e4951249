// Puts what the standard library throws, and the bytes that a file holds, into words for users.
#pragma once

#include <exception>
#include <filesystem>
#include <new>
#include <string>
#include <string_view>

#include "framework/base/error.h"

namespace oarlock {

// The message of an Error; for a lack of memory or a fault of the file system, plain words.
std::string CauseOf(const std::exception& error);

// Valid UTF-8 on one line: control bytes, and bytes that are no part of a character, become \xNN.
std::string Printable(std::string_view text);

// Within, for a `body` that reads a file: it also names `where` if memory or the file system fails.
template <class Body>
decltype(auto) WhileReading(std::string_view where, const Body& body) {
  try {
    return Within(where, body);
  } catch (const std::bad_alloc& error) {
    Fail(where, ": ", CauseOf(error));
  } catch (const std::filesystem::filesystem_error& error) {
    Fail(where, ": ", CauseOf(error));
  }
}

}  // namespace oarlock
