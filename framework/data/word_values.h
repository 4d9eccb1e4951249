#pragma once

#include <cmath>

#include "framework/data/row_builder.h"

namespace oarlock {

// Makes a slot's values from words, by its WordRule. The slot must outlive it.
class WordValues {
 public:
  explicit WordValues(const FeedSlot& slot);

  // False if the slot cannot hold the word. It may read 24 bytes from the word's start.
  bool Convert(std::string_view word, uint64_t& value) const;
  uint64_t FromFloat(float number) const {
    return FloatBits(slot_->words.log ? std::copysign(std::log1p(std::abs(number)), number)
                                      : number);
  }
  const std::optional<uint64_t>& missing() const { return missing_; }
  // The names that the slot has in a file.
  Names sources() const {
    return slot_->words.sources.empty() ? Names{slot_->name} : slot_->words.sources;
  }

 private:
  const FeedSlot* slot_;
  uint64_t seed_;
  std::optional<uint64_t> missing_;
};

}  // namespace oarlock
