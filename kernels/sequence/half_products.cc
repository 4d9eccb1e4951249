#include "kernels/sequence/half_products.h"

#include <hwy/cache_control.h>

namespace oarlock {
namespace {

constexpr int kPatience = 4000;  // pauses, which take a tenth of a millisecond

}  // namespace

HalfProducts::HalfProducts(Context& context, int64_t most_columns) {
  for (int i = 0; i < 2; ++i) {
    sides_[i].other_ = &sides_[1 - i];
    sides_[i].parted_ = &parted_;
    sides_[i].second_ = i == 1;
    for (int turn = 0; turn < 2; ++turn)
      sides_[1 - i].inboxes_[turn] = sides_[i].outboxes_[turn] =
          context.Scratch<float>(most_columns);
  }
}

void HalfProducts::Side::Multiply(const PackedProduct& product) {
  const int64_t n = product.b.n;
  if (*parted_) {
    if (!second_) MultiplyColumns(product, 0, n);
    return;
  }
  const int64_t middle = std::min(n, (n + kPackedGrain) / (2 * kPackedGrain) * kPackedGrain);
  const auto [begin, end] = second_ ? std::pair(middle, n) : std::pair<int64_t, int64_t>(0, middle);
  float* const mine = outboxes_[count_ % 2];
  const float* const theirs = inboxes_[count_ % 2];
  // Taking the lines back from the other core then overlaps with the product.
  for (int64_t i = begin; i < end; i += 16) mine[i] = 0;
  if (begin < end) MultiplyColumns(product, begin, end);
  std::copy(product.c + begin, product.c + end, mine + begin);
  done_.store(++count_, std::memory_order_release);
  for (int i = 0; other_->done_.load(std::memory_order_acquire) < count_; ++i) {
    hwy::Pause();
    if (i < kPatience) continue;
    *parted_ = true;
    return Multiply(product);
  }
  std::copy(theirs, theirs + begin, product.c);
  std::copy(theirs + end, theirs + n, product.c + end);
}

void HalfProducts::Run(FunctionRef<void(int, Side*)> work) {
  enum Meeting : uint8_t { kOpen, kMet, kAlone };
  std::atomic<Meeting> meeting = kOpen;
  ParallelTasks(2, [&](int64_t index) {
    for (int i = 0; index == 0 && i < kPatience && meeting == kOpen; ++i) hwy::Pause();
    Meeting open = kOpen;
    meeting.compare_exchange_strong(open, index == 0 ? kAlone : kMet);
    if (meeting == kMet) return work(static_cast<int>(index), &sides_[index]);
    if (index == 0) work(0, nullptr);
  });
}

}  // namespace oarlock
