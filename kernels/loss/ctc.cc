#include "kernels/loss/ctc.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

namespace oarlock {
namespace {

// A chance as it is. Its sums need no logarithms, and its range serves all but the largest losses.
struct PlainChance {
  // What underflowed on the way cannot matter to a total above this.
  static constexpr long double kLeast = std::numeric_limits<long double>::min() * 1e30L;

  long double value = 0;

  static PlainChance Of(double chance, double logarithm) {
    return {chance > 1e-30 ? chance : std::exp(static_cast<long double>(logarithm))};
  }
  PlainChance operator+(PlainChance other) const { return {value + other.value}; }
  PlainChance operator*(PlainChance other) const { return {value * other.value}; }
  double Over(PlainChance other) const { return static_cast<double>(value / other.value); }
  double Log() const { return static_cast<double>(std::log(value)); }
  bool Vanished() const { return value < kLeast; }
};

struct LogChance {
  static constexpr double kNever = -std::numeric_limits<double>::infinity();

  double value = kNever;

  static LogChance Of(double, double logarithm) { return {logarithm}; }
  LogChance operator+(LogChance other) const {
    const auto [low, high] = std::minmax(value, other.value);
    return {low == kNever ? high : high + std::log1p(std::exp(low - high))};
  }
  LogChance operator*(LogChance other) const { return {value + other.value}; }
  double Over(LogChance other) const { return std::exp(value - other.value); }
  double Log() const { return value; }
  bool Vanished() const { return value == kNever; }
};

// The states of a path: the labels, with a blank before, between and after them.
class CtcStates {
 public:
  CtcStates(std::span<const int64_t> labels, int64_t blank)
      : classes_(2 * labels.size() + 1, blank) {
    for (size_t i = 0; i < labels.size(); ++i) classes_[2 * i + 1] = labels[i];
  }

  int64_t size() const { return std::ssize(classes_); }
  int64_t operator[](int64_t state) const { return classes_[state]; }

  // The chance of reaching `state` from those of the step before, or with direction -1 after.
  template <class Chance>
  [[gnu::always_inline]] Chance Reach(const Chance* chances, int64_t state,
                                      int64_t direction) const {
    const auto exists = [&](int64_t other) { return other >= 0 && other < size(); };
    const int64_t skipped = state - 2 * direction;
    Chance sum = chances[state];
    if (exists(state - direction)) sum = sum + chances[state - direction];
    if (exists(skipped) && classes_[skipped] != classes_[state]) sum = sum + chances[skipped];
    return sum;
  }

 private:
  std::vector<int64_t> classes_;
};

// Nothing if the total is too small for this kind of number.
template <class Chance, class T>
std::optional<double> SumPaths(const CtcSequence<T>& in, const CtcStates& states) {
  const int64_t size = states.size();
  const auto emitted = [&](int64_t step, int64_t state) {
    const int64_t at = step * in.stride + states[state];
    return Chance::Of(in.chances[at], in.log_chances[at]);
  };
  std::vector<Chance> alpha((in.steps + 1) * size);
  alpha[0] = Chance::Of(1, 0);
  for (int64_t step = 0; step < in.steps; ++step) {
    for (int64_t s = 0; s < size; ++s) {
      alpha[(step + 1) * size + s] = states.Reach(&alpha[step * size], s, 1) * emitted(step, s);
    }
  }
  const Chance total = states.Reach(&alpha[in.steps * size], size - 1, 1);
  if (total.Vanished()) return std::nullopt;
  std::vector<Chance> beta(size);
  std::vector<Chance> earlier(size);
  beta.back() = Chance::Of(1, 0);
  for (int64_t step = in.steps - 1; in.grad != nullptr && step >= 0; --step) {
    T* grad = in.grad + step * in.stride;
    std::copy_n(in.chances + step * in.stride, in.classes, grad);
    for (int64_t s = 0; s < size; ++s) {
      const Chance onward = states.Reach(beta.data(), s, -1);
      grad[states[s]] -= static_cast<T>((alpha[(step + 1) * size + s] * onward).Over(total));
      earlier[s] = onward * emitted(step, s);
    }
    beta.swap(earlier);
  }
  return -total.Log();
}

}  // namespace

template <class T>
T CtcLoss(const CtcSequence<T>& sequence) {
  const CtcStates states(sequence.labels, sequence.blank);
  std::optional<double> loss = SumPaths<PlainChance>(sequence, states);
  if (!loss) loss = SumPaths<LogChance>(sequence, states);
  return static_cast<T>(loss.value_or(0));
}

template float CtcLoss(const CtcSequence<float>&);
template double CtcLoss(const CtcSequence<double>&);

}  // namespace oarlock
