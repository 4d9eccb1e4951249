#include "framework/base/error.h"

#include <absl/strings/escaping.h>

#include <array>
#include <charconv>

#include "framework/base/causes.h"

namespace oarlock {
namespace {

template <class T>
std::string Shortest(T value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

}  // namespace

std::string ToString(float value) { return Shortest(value); }
std::string ToString(double value) { return Shortest(value); }

std::string Quoted(std::string_view text) {
  constexpr size_t kEnd = 80;
  if (text.size() <= 3 * kEnd) return Cat('"', Printable(absl::Utf8SafeCHexEscape(text)), '"');
  return Quoted(Cat(text.substr(0, kEnd), "...", text.substr(text.size() - kEnd)));
}

}  // namespace oarlock
