#include "framework/data/numbers.h"

#include <absl/strings/charconv.h>

#include <charconv>
#include <cmath>

namespace oarlock {
namespace {

std::string_view WithoutPlus(std::string_view word) {
  return word.starts_with('+') && !word.starts_with("+-") ? word.substr(1) : word;
}

}  // namespace

bool ParseId(std::string_view word, uint64_t& value) {
  word = WithoutPlus(word);
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  return error == std::errc() && end == word.end();
}

bool ParseAnyFloat(std::string_view word, float& value) {
  word = WithoutPlus(word);
  // Unlike the standard one, this gives 0 on underflow, and the largest float on overflow.
  const auto [end, error] = absl::from_chars(word.begin(), word.end(), value);
  const bool underflow = error == std::errc::result_out_of_range && std::abs(value) < 1;
  return (error == std::errc() || underflow) && end == word.end() && std::isfinite(value);
}

}  // namespace oarlock
