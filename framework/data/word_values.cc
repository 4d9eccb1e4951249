#include "framework/data/word_values.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "framework/data/numbers.h"

namespace oarlock {

WordValues::WordValues(const FeedSlot& slot)
    : slot_(&slot), seed_(XXH64(slot.name.data(), slot.name.size(), 0)) {
  const std::optional<std::string>& word = slot.words.missing;
  if (!word) return;
  const std::string padded = *word + std::string(kVectorSlack, '\0');
  Require(Convert({padded.data(), word->size()}, missing_.emplace()), "slot ", Quoted(slot.name),
          " cannot hold its missing value ", Quoted(*word));
}

bool WordValues::Convert(std::string_view word, uint64_t& value) const {
  const WordRule& rule = slot_->words;
  if (rule.hash) {
    value = XXH64(word.data(), word.size(), seed_);
    if (rule.hash_buckets > 0) value %= rule.hash_buckets;
    return true;
  }
  if (!slot_->is_float) return ParseId(word, value);
  float number = 0;
  if (!ParseFloat(word, number)) return false;
  value = FromFloat(number);
  return true;
}

}  // namespace oarlock
