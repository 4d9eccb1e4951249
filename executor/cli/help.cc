#include "executor/cli/help.h"

#include <absl/strings/str_format.h>

#include <numeric>

namespace oarlock::cli {
namespace {

constexpr size_t kMostTypos = 2;

std::string DefaultOf(const gflags::CommandLineFlagInfo& flag) {
  const std::string& text = flag.default_value;
  if (text.empty() || text == "0" || text == "false") return "";
  // gflags prints 17 digits.
  return Cat(" (", flag.type == "double" ? absl::StrFormat("%g", std::stod(text)) : text, ')');
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string Overview(const std::vector<Command>& commands) {
  std::string text =
      "Oarlock trains and runs PaddlePaddle programs.\n\nusage: oarlock COMMAND [FLAGS]\n\n";
  for (const Command& command : commands) {
    text +=
        absl::StrFormat("  %-16s %s\n", Cat(command.name, ' ', command.argument), command.summary);
  }
  return text + "\n`oarlock COMMAND --help` lists a command's flags.\n";
}

std::string Help(const Command& command) {
  std::string text = Cat("usage: oarlock ", command.name, ' ', command.argument, " [FLAGS]\n\n",
                         command.summary, '\n', command.details, '\n');
  for (const FlagGroup& group : command.flags) {
    text += Cat('\n', group.title, ":\n");
    for (const std::string& name : group.List()) {
      const gflags::CommandLineFlagInfo flag = FlagNamed(name);
      text += absl::StrFormat("  --%-19s %s%s\n", name, flag.description, DefaultOf(flag));
    }
  }
  return text;
}

std::string Suggestion(std::string_view word, const Names& known, std::string_view prefix) {
  const auto distance = [&](const std::string& name) { return EditDistance(word, name); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  const bool near =
      nearest != known.end() && distance(*nearest) <= std::min(kMostTypos, word.size() / 2);
  return near ? Cat("; did you mean ", prefix, *nearest, '?') : "";
}

}  // namespace oarlock::cli
