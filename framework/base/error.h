// The one exception type, and how messages are put together. Code states the rule that was broken;
// each layer above adds what it knows (the file, the op, its variables).
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace oarlock {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The shortest text that reads back as the same number.
std::string ToString(float value);
std::string ToString(double value);

// Text from a user's file, in double quotes, with control bytes escaped and a long middle cut.
std::string Quoted(std::string_view text);

template <class T>
void AppendText(std::string& text, const T& part) {
  if constexpr (std::is_convertible_v<const T&, std::string_view> || std::is_same_v<T, char>) {
    text += part;
  } else if constexpr (std::is_same_v<T, bool>) {
    text += part ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    text += std::to_string(part);
  } else if constexpr (requires { part.begin(); }) {
    text += '[';
    const char* separator = "";
    for (const auto& item : part) {
      text += separator;
      AppendText(text, item);
      separator = ", ";
    }
    text += ']';
  } else {
    text += ToString(part);
  }
}

// Joins strings, numbers, lists and anything with a ToString.
template <class... Parts>
std::string Cat(const Parts&... parts) {
  std::string text;
  (AppendText(text, parts), ...);
  return text;
}

template <class Items>
std::string Join(const Items& items, std::string_view separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    AppendText(text, item);
    first = false;
  }
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(const Parts&... parts) {
  throw Error(Cat(parts...));
}

template <class... Parts>
inline void Require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    Fail(parts...);
  }
}

// Runs `body`, putting "`where`: " before the message of any Error.
template <class Body>
decltype(auto) Within(std::string_view where, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    Fail(where, ": ", error.what());
  }
}

}  // namespace oarlock
