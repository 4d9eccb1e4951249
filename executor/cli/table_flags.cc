#include "executor/cli/table_flags.h"

#include <charconv>
#include <cmath>

DEFINE_string(hashed_table, "", "embeddings that take any 64-bit id and grow, separated by commas");
DEFINE_int64(admit_after, 1, "an id gets a row of a hashed table at this many sightings");
DEFINE_string(
    table_memory, "",
    "evict rows to keep each hashed table within this size on a rank, such as 512M or 8G");
DEFINE_int64(table_half_life, 10000, "the steps in which the counts that guide eviction halve");
DEFINE_string(table_optimizer, "adagrad", "for Paddle's push ops: adagrad, adam or sgd");
DEFINE_double(table_learning_rate, 0.05, "for Paddle's push ops");

namespace oarlock::cli {
namespace {

int64_t ParseBytes(std::string_view text) {
  double number = 0;
  std::string unit(std::from_chars(text.begin(), text.end(), number).ptr, text.end());
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::toupper(c); });
  std::erase(unit, ' ');
  for (int power = 0; power <= 4; ++power) {
    const std::string letter = power == 0 ? "" : std::string(1, " KMGT"[power]);
    const double bytes = std::ldexp(number, 10 * power);
    const bool named = unit == letter || unit == letter + "B" || unit == letter + "IB";
    if (named && bytes >= 1 && bytes < 0x1p62) return static_cast<int64_t>(bytes);
  }
  throw UsageError(Cat("--table_memory takes a size such as 512M or 8G, not ", Quoted(text)));
}

}  // namespace

TableOptions TableOptionsFromFlags() {
  RequireUsage(FLAGS_admit_after >= 1 && FLAGS_table_half_life >= 1,
               "--admit_after and --table_half_life must be positive");
  return {Items(FLAGS_hashed_table),
          FLAGS_admit_after,
          FLAGS_table_memory.empty() ? 0 : ParseBytes(FLAGS_table_memory),
          FLAGS_table_half_life,
          FLAGS_table_optimizer,
          static_cast<float>(FLAGS_table_learning_rate)};
}

}  // namespace oarlock::cli
