#include "framework/data/multislot_parser.h"

#include <absl/strings/charconv.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

namespace oarlock {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kPowersOfTen[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};

bool IsBlank(char c) { return c == ' ' || c == '\t'; }
bool IsBreak(char c) { return c == '\n' || c == '\r'; }
bool EndsToken(char c) { return c == ' ' || IsBreak(c) || c == '\t'; }

struct Digits {
  uint64_t value;
  int count;
};

// Up to eight leading digits at once, without a branch on their number.
inline Digits LeadingDigits(const char* text) {
  uint64_t word = 0;
  memcpy(&word, text, 8);
  word ^= 0x3030303030303030;
  const int count = std::countr_zero(((word + 0x7676767676767676) | word) & 0x8080808080808080) / 8;
  word = count == 0 ? 0 : word << (64 - 8 * count);
  word = (word * 2561 >> 8) & 0x00ff00ff00ff00ff;
  word = (word * 6553601 >> 16) & 0x0000ffff0000ffff;
  return {word * 42949672960001 >> 32, count};
}

// The readers take a token at `at`, move past it, and return false if it is not a number of their
// type. The fast paths cover plain spellings, and leave the rest to the library.
std::string_view Token(const char* at) {
  const char* end = at;
  while (!EndsToken(*end)) ++end;
  return {at, end};
}

std::string_view WithoutPlus(std::string_view token) {
  return token.starts_with('+') && !token.starts_with("+-") ? token.substr(1) : token;
}

[[gnu::noinline]] bool ReadSlowly(const char*& at, uint64_t& value) {
  const std::string_view token = WithoutPlus(Token(at));
  const auto [end, error] = std::from_chars(token.begin(), token.end(), value);
  if (error != std::errc() || end != token.end()) return false;
  at = end;
  return true;
}

[[gnu::noinline]] bool ReadSlowly(const char*& at, float& value) {
  const std::string_view token = WithoutPlus(Token(at));
  // Unlike the standard one, this from_chars gives 0 on underflow, and the largest float on overflow.
  const auto [end, error] = absl::from_chars(token.begin(), token.end(), value);
  const bool underflow = error == std::errc::result_out_of_range && std::abs(value) < 1;
  if ((error != std::errc() && !underflow) || end != token.end() || !std::isfinite(value)) return false;
  at = end;
  return true;
}

inline bool Read(const char*& at, uint64_t& value) {
  Digits digits = LeadingDigits(at);
  if (digits.count == 8) {
    const Digits more = LeadingDigits(at + 8);
    digits = {digits.value * kPowersOfTen[more.count] + more.value, 8 + more.count};
    if (digits.count == 16) {
      const Digits last = LeadingDigits(at + 16);
      const bool overflow = __builtin_mul_overflow(digits.value, kPowersOfTen[last.count], &digits.value) ||
                            __builtin_add_overflow(digits.value, last.value, &digits.value);
      digits.count = overflow ? 0 : 16 + last.count;
    }
  }
  if (digits.count == 0 || !EndsToken(at[digits.count])) [[unlikely]] {
    return ReadSlowly(at, value);
  }
  value = digits.value;
  at += digits.count;
  return true;
}

inline bool Read(const char*& at, float& value) {
  const bool negative = *at == '-';
  const char* next = at + (negative ? 1 : 0);
  const Digits whole = LeadingDigits(next);
  next += whole.count;
  Digits fraction{};
  if (*next == '.') {
    fraction = LeadingDigits(next + 1);
    next += 1 + fraction.count;
  }
  // Both numbers are exact in a float, so their quotient is rounded correctly.
  const uint64_t mantissa = whole.value * kPowersOfTen[fraction.count] + fraction.value;
  if (whole.count == 0 || mantissa > (1 << 24) || !EndsToken(*next)) [[unlikely]] {
    return ReadSlowly(at, value);
  }
  const float size = static_cast<float>(static_cast<int32_t>(mantissa)) /
                     static_cast<float>(static_cast<int32_t>(kPowersOfTen[fraction.count]));
  value = negative ? -size : size;
  at = next;
  return true;
}

inline void SkipBlanks(const char*& at) {
  at += *at == ' ' ? 1 : 0;
  while (IsBlank(*at)) [[unlikely]] {
    ++at;
  }
}

class Parser {
 public:
  Parser(const FeedDesc& desc, RecordChunk& chunk) : desc_(desc), chunk_(chunk) {
    chunk.columns.resize(std::ranges::count(desc.slots, true, &FeedSlot::used));
    Column* next = chunk.columns.data();
    for (const FeedSlot& slot : desc.slots) {
      plans_.push_back({slot.used ? next++ : nullptr, slot.dense && slot.used ? slot.width() : kUnknown, slot.is_float});
    }
    chunk.lines.clear();
    chunk.bad_rows.clear();
    DropPartialRow();
  }

  void Parse(std::string_view text, int64_t max_bad_rows) {
    const char* at = text.begin();
    for (chunk_.line_count = 0; at < text.end(); ++chunk_.line_count) {
      SkipBlanks(at);
      if (IsBreak(*at)) {
        // a blank line
      } else if (ParseRow(at)) {
        chunk_.lines.push_back(chunk_.line_count);
      } else {
        chunk_.bad_rows.push_back({chunk_.line_count, std::move(reason_)});
        DropPartialRow();
        if (std::ssize(chunk_.bad_rows) > max_bad_rows) return;
        while (!IsBreak(*at)) ++at;
      }
      at += at[0] == '\r' && at[1] == '\n' ? 2 : 1;
    }
  }

 private:
  struct SlotPlan {
    Column* column;  // null if the slot is not used
    int64_t width;
    bool is_float;
  };

  bool ParseRow(const char*& position) {
    const char* at = position;
    for (const SlotPlan& plan : plans_) {
      uint64_t count = static_cast<unsigned char>(at[0] - '0');
      if (count < 10 && at[1] == ' ') [[likely]] {
        ++at;
      } else if (!Read(at, count)) {
        return IsBreak(*at) ? Reject(plan, "is missing: the line ends before it")
                            : Reject(plan, "must begin with a count of values, but begins with ", Quoted(Token(at)));
      }
      SkipBlanks(at);
      if (plan.width >= 0 && std::cmp_not_equal(count, plan.width)) [[unlikely]] {
        return Reject(plan, "is dense and must have ", plan.width, " values, but announces ", count);
      }
      const bool good = plan.is_float ? ParseValues<float>(plan, count, at, &Column::floats)
                                      : ParseValues<uint64_t>(plan, count, at, &Column::ids);
      if (!good) return false;
    }
    if (!IsBreak(*at)) return Reject(plans_.back(), "is the last, but the line goes on with ", Quoted(Token(at)));
    position = at;
    return true;
  }

  template <class T, class Stored>
  bool ParseValues(const SlotPlan& plan, uint64_t count, const char*& at, std::vector<Stored> Column::* values) {
    for (uint64_t i = 0; i < count; ++i) {
      T value;
      if (!Read(at, value)) [[unlikely]] {
        if (IsBreak(*at)) return Reject(plan, "announces ", count, " values, but the line ends after ", i);
        return Reject(plan, "has the value ", Quoted(Token(at)), ", which is not ",
                      plan.is_float ? "a finite float" : "an integer from 0 to 2^64 - 1");
      }
      SkipBlanks(at);
      if (plan.column != nullptr) (plan.column->*values).push_back(static_cast<Stored>(value));
    }
    if (plan.column != nullptr) plan.column->offsets.push_back((plan.column->*values).size());
    return true;
  }

  template <class... Parts>
  [[gnu::cold, gnu::noinline]] bool Reject(const SlotPlan& plan, Parts... parts) {
    const int64_t index = &plan - plans_.data();
    reason_ = Cat("slot ", Quoted(desc_.slots[index].name), " (", index + 1, " of ", plans_.size(), ") ", parts...);
    return false;
  }

  void DropPartialRow() {
    for (const SlotPlan& plan : plans_) {
      if (plan.column == nullptr) continue;
      plan.column->offsets.resize(chunk_.lines.size() + 1);
      const uint32_t kept = plan.column->offsets.back();
      plan.column->ids.resize(plan.is_float ? 0 : kept);
      plan.column->floats.resize(plan.is_float ? kept : 0);
    }
  }

  const FeedDesc& desc_;
  RecordChunk& chunk_;
  std::vector<SlotPlan> plans_;
  std::string reason_;
};

}  // namespace

void ParseMultiSlot(const FeedDesc& desc, const TextPiece& piece, int64_t max_bad_rows, RecordChunk& chunk) {
  chunk.file = piece.file;
  Parser(desc, chunk).Parse(piece.text, max_bad_rows);
}

}  // namespace oarlock
