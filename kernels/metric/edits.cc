// Myers' bit-vector algorithm (1999): a word holds the differences between 64 neighbouring cells of
// one column of the usual table.
#include "kernels/metric/edits.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace oarlock {
namespace {

constexpr size_t kBand = 64;

// For each token, the places among up to kBand that hold it.
class Places {
 public:
  explicit Places(std::span<const int64_t> tokens) : tokens_(tokens) {
    for (size_t i = 0; i < tokens.size(); ++i) {
      uint8_t& entry = table_[Find(tokens[i])];
      if (entry == 0) entry = static_cast<uint8_t>(i + 1);
      masks_[entry] |= uint64_t{1} << i;
    }
  }
  uint64_t Of(int64_t token) const { return masks_[table_[Find(token)]]; }

 private:
  static constexpr int kBits = 10;

  size_t Find(int64_t token) const {
    size_t at = static_cast<uint64_t>(token) * 0x9e3779b97f4a7c15 >> (64 - kBits);
    // One test, which rarely holds, rather than two that cannot be predicted.
    while (table_[at] * int{tokens_[std::max<int>(table_[at], 1) - 1] != token} != 0) {
      at = (at + 1) % (1 << kBits);
    }
    return at;
  }

  std::span<const int64_t> tokens_;
  uint8_t table_[1 << kBits] = {};  // 1 + the token's first place
  uint64_t masks_[kBand + 1] = {};
};

}  // namespace

int64_t CountEdits(std::span<const int64_t> from, std::span<const int64_t> to) {
  // Along the last row that is done, each cell less the one before it.
  std::vector<int> steps(from.size(), 1);
  for (size_t first = 0; first < to.size(); first += kBand) {
    const size_t height = std::min(kBand, to.size() - first);
    const Places places(to.subspan(first, height));
    uint64_t rises = ~uint64_t{0};  // down the column
    uint64_t falls = 0;
    for (size_t j = 0; j < from.size(); ++j) {
      const uint64_t rose = steps[j] > 0 ? 1 : 0;
      const uint64_t fell = steps[j] < 0 ? 1 : 0;
      const uint64_t equal = places.Of(from[j]);
      const uint64_t free = ((((equal | fell) & rises) + rises) ^ rises) | equal | fell;
      const uint64_t gains = falls | ~(free | rises);  // along each row
      const uint64_t drops = rises & free;
      steps[j] =
          static_cast<int>(gains >> (height - 1) & 1) - static_cast<int>(drops >> (height - 1) & 1);
      const uint64_t kept = equal | falls;
      const uint64_t gains_above = gains << 1 | rose;
      rises = drops << 1 | fell | ~(kept | gains_above);
      falls = gains_above & kept;
    }
  }
  return std::accumulate(steps.begin(), steps.end(), std::ssize(to));
}

}  // namespace oarlock
